#pragma once

#include "kernels/cpu/team.hpp"
#include "kernels/math.hpp"

namespace gradgauge::cpu {

// One thread's part of a convolution. The arguments of its operations are the whole arrays.
struct Block {
  static std::size_t scratch_count(const Convolution& shape);

  void forward(const float* x, const float* kernel, float* y) const;
  void input_gradient(const float* dy, const float* kernel, float* dx, Write write) const;
  void kernel_gradient(const float* x, const float* dy, float* dkernel) const;

  const Convolution& shape;
  Range images;
  Range slice;  // of the channels that the operation gives
  float* scratch;
};

}  // namespace gradgauge::cpu
