// The changes of basis of Winograd's F(4×4, 3×3), for one thread. kernels/cpu/winograd.cpp puts them together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/math.hpp"

namespace gradgauge {

// A square of up to 6×6 places, each with some channels that lie next to each other.
struct Patch {
  std::ptrdiff_t first = 0;  // floats from the array's start to the first place, which may lie outside it
  std::ptrdiff_t row_step = 0;
  std::ptrdiff_t column_step = 0;
  // Bit 6·row + column is set for a place outside the image. It reads as 0, and is not written.
  std::uint64_t outside = 0;
};

// `channels` is a multiple of 16.
using PatchTransform = void(const float* from, const Patch& from_patch, float* to, const Patch& to_patch,
                            std::size_t channels, Write write);

// Each gradient's transform is the transpose of its value's. The 6×6 places of the new basis are the points.
struct WinogradTransforms {
  PatchTransform* input;            // 6×6 to points
  PatchTransform* kernel;           // 3×3 to points
  PatchTransform* output;           // points to 4×4
  PatchTransform* input_gradient;   // points to 6×6
  PatchTransform* kernel_gradient;  // points to 3×3
  PatchTransform* output_gradient;  // 4×4 to points
};

// The best that this processor runs, or null where it has neither AVX2 nor AVX-512.
const WinogradTransforms* winograd_transforms();

}  // namespace gradgauge
