// Vector passes over host memory, for the collectives. 16-bit floats are summed as f32 and rounded once; integer
// sums wrap, and their quotients round towards zero.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/bucket_kernels.hpp"

namespace gradgauge {

// Every target = (the sources, added in order) / divisor. A target may be one of the sources.
void host_sum(std::span<std::byte* const> sources, std::span<std::byte* const> targets, std::size_t count, DType type,
              double divisor);

// The types are equal, or one is f32 or f64 and the other a 16-bit float.
void host_convert(Elements from, Elements to);

// For a copy that will not be read soon. It neither reads `to` first nor pushes other data out of the caches.
void host_copy_past_caches(std::byte* to, const std::byte* from, std::size_t bytes);

}  // namespace gradgauge
