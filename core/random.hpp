// Counter-based random numbers: a value is a function of its key and position, so any stretch of a stream can be
// computed on any thread or device, and a resumed run draws what an unbroken one would.
#pragma once

#include <cstdint>

#include "core/portable.hpp"

namespace gradgauge {

// The SplitMix64 finaliser.
GRADGAUGE_PORTABLE std::uint64_t mix_bits(std::uint64_t z) {
  z += 0x9E3779B97F4A7C15ULL;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
  return z ^ (z >> 31);
}

struct RandomStream {
  std::uint64_t key = 0;

  // An independent stream, such as `RandomStream{seed}.fork(rank).fork(epoch)`.
  GRADGAUGE_PORTABLE RandomStream fork(std::uint64_t label) const { return {mix_bits(mix_bits(key) ^ label)}; }

  GRADGAUGE_PORTABLE std::uint64_t bits(std::uint64_t position) const { return mix_bits(key + position); }

  // Uniform in [0, 1), in steps of 2^-24.
  GRADGAUGE_PORTABLE float unit(std::uint64_t position) const {
    return static_cast<float>(bits(position) >> 40) / 16777216.0F;
  }

  GRADGAUGE_PORTABLE float uniform(std::uint64_t position, double low, double high) const {
    return static_cast<float>(low + (high - low) * unit(position));
  }

  // Uniform in [0, count). The bias is below count / 2^64.
  GRADGAUGE_PORTABLE std::uint64_t below(std::uint64_t position, std::uint64_t count) const {
    return bits(position) % count;
  }
};

}  // namespace gradgauge
