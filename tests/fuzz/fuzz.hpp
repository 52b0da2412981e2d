// A parser may refuse its input with an Error. Anything else that it throws, and a broken promise, is a finding.
#pragma once

#include <cstdlib>
#include <string>

#include "core/error.hpp"

namespace gradgauge::testing {

// Each fuzzer defines this.
void fuzz(const std::string& input);

// Runs `parse` and what follows from its result, unless it refuses.
template <class Parse, class Check>
void if_accepted(const Parse& parse, const Check& check) {
  decltype(parse()) result{};
  try {
    result = parse();
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
    return;
  }
  check(result);
}

inline void promise(bool is_kept, const char* what) {
  if (is_kept) return;
  fmt::print(stderr, "broken promise: {}\n", what);
  std::abort();
}

}  // namespace gradgauge::testing
