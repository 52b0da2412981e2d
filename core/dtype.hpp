#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/half.hpp"
#include "core/names.hpp"

namespace gradgauge {

enum class DType : std::uint8_t { f32, f64, f16, bf16, i32, i64 };

template <>
struct EnumNames<DType> {
  static constexpr std::string_view what = "type";
  static constexpr std::array<std::string_view, 6> names{"f32", "f64", "f16", "bf16", "i32", "i64"};
};

// Calls `visitor` with a zero of the C++ type that stores `type`.
template <class Visitor>
decltype(auto) with_type(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::f64: return visitor(double{});
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::f32: break;
  }
  return visitor(float{});
}

// The type that arithmetic on a stored T is done in.
template <class T>
using Arithmetic = std::conditional_t<std::is_class_v<T>, float, T>;

inline std::size_t size_of(DType type) {
  return with_type(type, [](auto zero) { return sizeof zero; });
}

inline bool is_16_bit(DType type) { return type == DType::f16 || type == DType::bf16; }

}  // namespace gradgauge
