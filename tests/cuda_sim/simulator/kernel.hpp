#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <typeinfo>

namespace gradgauge::sim {

constexpr std::size_t block_indices = 256;

// Runs the indices first + (i * stride + offset) % block_indices, for each i, that lie below the launch's count.
using RunBlock = std::function<void(std::size_t first, std::size_t stride, std::size_t offset)>;

// Queues a kernel. Its blocks, and the indices in each, run in an order that differs by launch and by schedule.
// `words` is the memory of its arguments, which is searched for pointers.
void launch_kernel(cudaStream_t stream, std::size_t count, const std::type_info& body,
                   std::span<const std::uintptr_t> words, RunBlock run_block);

}  // namespace gradgauge::sim
