#pragma once

#include <fstream>

#include "tests/support/support.hpp"

// HDF5 1.10 does not free a block that has failed its checksum.
extern "C" [[gnu::used]] inline const char* __lsan_default_suppressions() { return "leak:libhdf5"; }

namespace gradgauge::testing {

// Damages `file` in many places in turn, by a flipped byte or by a block of zeros as a disk leaves. Each time,
// `expect_unchanged` must either pass or throw an Error that names the file.
inline void expect_damage_to_be_noticed(const Path& file, const std::function<void()>& expect_unchanged) {
  const std::string whole = read_text(file);
  int refusals = 0;
  const auto try_with = [&](std::size_t at, const std::string& bytes) {
    SCOPED_TRACE(fmt::format("{} bytes at {}", bytes.size(), at));
    std::ofstream(file, std::ios::binary) << std::string(whole).replace(at, bytes.size(), bytes);
    try {
      expect_unchanged();
    } catch (const Error& error) {
      EXPECT_TRUE(mentions(error.what(), {file.string()}));
      ++refusals;
    }
  };
  for (std::size_t at = 0; at < whole.size(); at += whole.size() / 200) try_with(at, {static_cast<char>(~whole[at])});
  for (std::size_t at = 0; at + 512 <= whole.size(); at += whole.size() / 50) try_with(at, std::string(512, '\0'));
  EXPECT_GT(refusals, 125);  // the rest falls on unused space
}

}  // namespace gradgauge::testing
