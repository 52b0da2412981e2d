#pragma once

#include <fmt/format.h>

#include <new>
#include <stdexcept>
#include <string>
#include <utility>

namespace gradgauge {

enum class ExitCode : int { done = 0, wrong_result = 1, bad_input = 2, stalled = 3 };

// A failure with a message for the user, and the exit code that it ends the program with.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

// What any exception means to the user. Those of the standard library come from the file system or from memory.
inline ExitCode exit_code_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->code() : ExitCode::bad_input;
}

inline std::string message_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

// Bad usage, input or launch: `throw bad_input("{} is empty", name);`
template <class... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::bad_input, fmt::format(format, std::forward<Args>(args)...)};
}

// A check of computed values failed.
template <class... Args>
Error wrong_result(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitCode::wrong_result, fmt::format(format, std::forward<Args>(args)...)};
}

}  // namespace gradgauge
