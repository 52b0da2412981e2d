#pragma once

#include <cstddef>

namespace gradgauge {

// Values that repeat with a prime period, so that data shifted by any power of two differs from them.
// Element i holds values[(shift + i) % period], rounded to the element's type.
struct CheckPattern {
  static constexpr std::size_t period = 251;
  double values[period] = {};
  std::size_t shift = 0;
};

}  // namespace gradgauge
