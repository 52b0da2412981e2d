#include "core/checksum.hpp"

#include <fmt/format.h>

#include <cstring>

#include "core/random.hpp"

namespace gradgauge {

// Words are mixed with their positions and summed, so that no word waits for the one before it.
void Checksum::add(const void* data, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(data);
  const auto mixed_word = [first](std::size_t at, std::size_t length) {
    std::uint64_t word = 0;
    std::memcpy(&word, first + at, length);
    return mix_bits(word ^ mix_bits(at));
  };
  std::uint64_t sum = bytes;
  std::size_t at = 0;
  for (; at + 8 <= bytes; at += 8) sum += mixed_word(at, 8);
  if (at < bytes) sum += mixed_word(at, bytes - at);
  state_ = mix_bits(state_) ^ sum;
}

std::string Checksum::hex() const { return fmt::format("{:016x}", state_); }

}  // namespace gradgauge
