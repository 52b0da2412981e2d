// The two 16-bit floating-point types, as storage. Conversions round to nearest, ties to even, and are free of
// branches so that loops over them vectorise.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/portable.hpp"

namespace gradgauge {

GRADGAUGE_PORTABLE std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

GRADGAUGE_PORTABLE float float_from_bits(std::uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

GRADGAUGE_PORTABLE std::uint32_t select_bits(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

// IEEE binary16: 5 exponent bits, 10 fraction bits.
struct Half {
  std::uint16_t bits;

  Half() = default;
  GRADGAUGE_PORTABLE explicit Half(float value) {
    const std::uint32_t size = bits_of(value) & 0x7FFFFFFFU;
    const std::uint32_t normal = (size - (112U << 23) + 0xFFFU + ((size >> 13) & 1U)) >> 13;
    // One unit in the last place of 0.5 is 2^-24, a subnormal's step, so this addition does the rounding.
    const std::uint32_t subnormal = bits_of(float_from_bits(size) + 0.5F) - bits_of(0.5F);
    const std::uint32_t beyond = select_bits(size > 0x7F800000U, 0x7E00U, 0x7C00U);
    const std::uint32_t finite = select_bits(size < (113U << 23), subnormal, normal);
    bits = static_cast<std::uint16_t>(select_bits(size >= (143U << 23), beyond, finite) |
                                      ((bits_of(value) >> 16) & 0x8000U));
  }
  GRADGAUGE_PORTABLE explicit operator float() const {
    const std::uint32_t size = bits & 0x7FFFU;
    const std::uint32_t normal = (size << 13) + select_bits(size >= 0x7C00U, 224U << 23, 112U << 23);
    const std::uint32_t subnormal = bits_of(static_cast<float>(static_cast<std::int32_t>(size)) / 16777216.0F);
    return float_from_bits(select_bits(size < 0x400U, subnormal, normal) | ((bits & 0x8000U) << 16));
  }
};

// The upper half of a float: 8 exponent bits, 7 fraction bits.
struct BFloat {
  std::uint16_t bits;

  BFloat() = default;
  GRADGAUGE_PORTABLE explicit BFloat(float value) {
    const std::uint32_t all = bits_of(value);
    const bool is_nan = (all & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<std::uint16_t>(select_bits(is_nan, all | 0x400000U, all + 0x7FFFU + ((all >> 16) & 1U)) >> 16);
  }
  GRADGAUGE_PORTABLE explicit operator float() const { return float_from_bits(static_cast<std::uint32_t>(bits) << 16); }
};

}  // namespace gradgauge
