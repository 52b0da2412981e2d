// Kernels move four floats at a time where sizes and addresses allow it, and one otherwise, with the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "core/portable.hpp"

namespace gradgauge::cuda {

template <int Width>
struct alignas(Width * sizeof(float)) Floats {
  float values[Width];

  GRADGAUGE_PORTABLE float& operator[](int i) { return values[i]; }
  GRADGAUGE_PORTABLE float operator[](int i) const { return values[i]; }
};

template <int Width>
GRADGAUGE_PORTABLE Floats<Width> load(const float* from) {
  return *reinterpret_cast<const Floats<Width>*>(from);
}

template <int Width>
GRADGAUGE_PORTABLE void store(float* to, Floats<Width> floats) {
  *reinterpret_cast<Floats<Width>*>(to) = floats;
}

// Calls `start` with the width, as a std::integral_constant, that divides `length` and suits all `arrays`.
template <class Start>
void with_width(std::size_t length, std::initializer_list<const float*> arrays, const Start& start) {
  bool wide = length % 4 == 0;
  for (const float* array : arrays) wide = wide && reinterpret_cast<std::uintptr_t>(array) % sizeof(Floats<4>) == 0;
  if (wide) {
    start(std::integral_constant<int, 4>{});
  } else {
    start(std::integral_constant<int, 1>{});
  }
}

inline std::size_t divide_up(std::size_t count, std::size_t by) { return (count + by - 1) / by; }

}  // namespace gradgauge::cuda
