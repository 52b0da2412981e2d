// Math's convolutions on `threads` threads.
#pragma once

#include "kernels/math.hpp"

namespace gradgauge::cpu {

std::size_t convolution_scratch_count(const Convolution& shape, int threads);

void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch, int threads);
void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                             float* scratch, int threads);
void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel, float* scratch,
                              int threads);

}  // namespace gradgauge::cpu
