// A pretend backward pass, which only takes time, so that a benchmark's buckets can overlap with it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collectives/reducer.hpp"

namespace gradgauge {

struct BackwardPass {
  double seconds = 0;
  // As measured in a training: its buckets, and the share of the pass after which each was full. Without them, bytes
  // become ready at an even pace.
  std::vector<std::int64_t> bucket_bytes;
  std::vector<float> bucket_ready;
  // Whether it occupies a CPU for `seconds` of that CPU's time, as a CPU's pass does. Otherwise it sleeps.
  bool is_busy = false;
};

// For each tensor, the seconds into the pass at which it is ready. Within a measured bucket the pace is even.
std::vector<double> ready_times(const BackwardPass& pass, std::span<const TensorSpec> tensors);

// Submits the tensors of an open round at those times, and returns at the end of the pass.
void pretend_backward(const BackwardPass& pass, std::span<const double> ready_at, Reducer& reducer);

}  // namespace gradgauge
