// Stands in for kernels/cuda/launcher/cuda_launcher.hpp: the same bodies, run by the simulator on the host.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>

#include "kernels/cuda/check.hpp"
#include "tests/cuda_sim/simulator/kernel.hpp"

namespace gradgauge::cuda {

template <class Body>
void launch(cudaStream_t stream, std::size_t count, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body>, "a kernel's arguments are copied as bytes");
  static_assert(sizeof(Body) + sizeof count <= 4096, "CUDA 12.0 passes a kernel at most 4 KiB");
  if (count == 0) return;

  // Padding may hold what once was a pointer, so only a compiler that can clear it has the arguments searched.
  constexpr std::size_t bytes = sizeof(Body);
  alignas(Body) alignas(std::uintptr_t) std::array<std::uintptr_t, bytes / sizeof(std::uintptr_t) + 1> words{};
#if __has_builtin(__builtin_clear_padding)
  std::memcpy(words.data(), &body, sizeof body);
  __builtin_clear_padding(reinterpret_cast<Body*>(words.data()));
#endif
  sim::launch_kernel(stream, count, typeid(Body), words,
                     [body, count](std::size_t first, std::size_t stride, std::size_t offset) {
                       for (std::size_t i = 0; i < sim::block_indices; ++i) {
                         const std::size_t index = first + (i * stride + offset) % sim::block_indices;
                         if (index < count) body(index);
                       }
                     });
}

}  // namespace gradgauge::cuda
