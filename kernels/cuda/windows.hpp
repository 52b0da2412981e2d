// The operations of Math that slide a window over images.
#pragma once

#include "kernels/cuda/blas.hpp"
#include "kernels/math.hpp"

namespace gradgauge::cuda {

std::size_t convolution_scratch_count(const Convolution& shape);

// `stream` is the one that `blas` queues on.
void convolve(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* x, const float* kernel, float* y,
              float* scratch);
void convolve_input_gradient(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* dy,
                             const float* kernel, float* dx, Write write, float* scratch);
void convolve_kernel_gradient(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* x,
                              const float* dy, float* dkernel, float* scratch);

void max_pool(cudaStream_t stream, const Window& window, const float* x, float* y, float* winners);
void max_pool_backward(cudaStream_t stream, const Window& window, const float* dy, const float* winners, float* dx);

}  // namespace gradgauge::cuda
