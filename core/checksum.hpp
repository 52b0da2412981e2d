#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace gradgauge {

// A 64-bit fingerprint of a sequence of byte blocks. It detects differences; it is not cryptographic.
class Checksum {
 public:
  void add(const void* data, std::size_t bytes);
  std::string hex() const;  // 16 digits

 private:
  std::uint64_t state_ = 0;
};

}  // namespace gradgauge
