#pragma once

#include <cstddef>

namespace gradgauge {

// The arithmetic of training. Pointers are to device memory, and work is queued on the compute stream.
class Math {
 public:
  virtual ~Math() = default;

  // y = a·x + b·y
  virtual void axpby(float a, const float* x, float b, float* y, std::size_t count) = 0;
};

}  // namespace gradgauge
