#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gradgauge {

// A 64-bit fingerprint of a sequence of byte blocks. It detects differences; it is not cryptographic.
// Snapshots hold such sums of their data, and resume only where they are equal, so the formula is part of that format.
class Checksum {
 public:
  void add(const void* data, std::size_t bytes);
  std::uint64_t value() const { return state_; }
  std::string hex() const;  // 16 digits

 private:
  std::uint64_t state_ = 0;
};

}  // namespace gradgauge
