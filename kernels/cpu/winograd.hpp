// 3×3 convolutions with a quarter of the multiplications. The arguments are those of kernels/cpu/cpu_convolution.hpp.
#pragma once

#include "kernels/math.hpp"

namespace gradgauge::cpu::winograd {

// Whether the functions below take this shape, and are the quicker way. The batch plays no part.
bool suits(const Convolution& shape);

std::size_t scratch_count(const Convolution& shape, int threads);

void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch, int threads);
void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                             float* scratch, int threads);
void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel, float* scratch,
                              int threads);

}  // namespace gradgauge::cpu::winograd
