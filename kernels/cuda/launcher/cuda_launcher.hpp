// The one way in which kernels start. A kernel is a struct with `GRADGAUGE_PORTABLE void operator()(std::size_t)
// const`, whose calls are independent: no shared memory, no warp intrinsics, no atomics. It can therefore run on a
// host as well, in any order, behind another header of this name.
#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/cuda/check.hpp"

namespace gradgauge::cuda {

constexpr unsigned block_threads = 256;

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_index(std::size_t count, const __grid_constant__ Body body) {
  const std::size_t stride = std::size_t{gridDim.x} * block_threads;
  for (std::size_t index = std::size_t{blockIdx.x} * block_threads + threadIdx.x; index < count; index += stride) {
    body(index);
  }
}

// Queues body(0) to body(count − 1). Neighbouring indices run side by side, so they should touch neighbouring memory.
template <class Body>
void launch(cudaStream_t stream, std::size_t count, const Body& body) {
  if (count == 0) return;
  constexpr std::size_t most_blocks = 1 << 16;  // dozens of waves on the largest GPU
  const auto blocks = static_cast<unsigned>(std::min((count + block_threads - 1) / block_threads, most_blocks));
  // This call returns its own status, where <<<>>> leaves it in a place that other libraries' handled errors share.
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  // CUDA 12.0's overload takes a `const T*`, which no function matches.
  const auto* kernel = reinterpret_cast<const void*>(&for_each_index<Body>);
  check(cudaLaunchKernel(kernel, dim3(blocks), dim3(block_threads), arguments, 0, stream), "cudaLaunchKernel");
}

}  // namespace gradgauge::cuda
