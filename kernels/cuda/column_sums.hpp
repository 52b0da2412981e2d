// Sums down the columns of a table, in an order that the shape alone fixes.
//
// The rows are dealt to up to 4096 lanes, and a first kernel leaves [lanes, channels] partial sums. Where there are
// many lanes, a second folds them into 64. The last adds those for each channel and uses the totals. In each pass,
// neighbouring indices read neighbouring memory.
#pragma once

#include <algorithm>
#include <cuda_launcher.hpp>

#include "kernels/cuda/floats.hpp"
#include "kernels/math.hpp"

namespace gradgauge::cuda {

// In double, so that a variance survives the subtraction of its squared mean.
struct alignas(16) Sums {
  double first = 0;
  double second = 0;
};

constexpr std::size_t floats_in_sums = sizeof(Sums) / sizeof(float);

// A table's rows dealt to lanes. An index is Width channels of one lane, which has every `lanes`-th row.
struct Sweep {
  Sweep(Table shape, std::size_t lane_count)
      : lanes(lane_count), channels(shape.channels), count(shape.count()), stride(lane_count * shape.channels) {}

  std::size_t lanes;
  std::size_t channels;
  std::size_t count;   // elements
  std::size_t stride;  // from a row of a lane to its next; divided by Width, the number of indices
};

inline Sweep sweep_for_sums(Table shape) {
  constexpr std::size_t least_rows = 16;      // so that partial sums are little traffic beside the table
  constexpr std::size_t most_sums = 1 << 18;  // enough loads in flight for the largest GPU
  return {shape,
          std::min(divide_up(shape.rows, least_rows), std::clamp<std::size_t>(most_sums / shape.channels, 1, 4096))};
}

constexpr std::size_t folded_lanes = 64;

GRADGAUGE_PORTABLE Sums sum_every(const Sums* sums, std::size_t first, std::size_t count, std::size_t stride) {
  Sums total;
  for (std::size_t at = first; at < count; at += stride) {
    const Sums more = sums[at];
    total.first += more.first;
    total.second += more.second;
  }
  return total;
}

// In place: an index writes the first of the sums that it alone reads.
struct FoldLanes {
  Sums* sums;
  std::size_t count;
  std::size_t stride;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const { sums[index] = sum_every(sums, index, count, stride); }
};

template <class Use>
struct UseTotals {
  const Sums* sums;
  std::size_t count;
  std::size_t channels;
  Use use;

  GRADGAUGE_PORTABLE void operator()(std::size_t channel) const {
    use(channel, sum_every(sums, channel, count, channels));
  }
};

// Queues use(channel, totals) for each channel of `sums` [lanes, channels], which it overwrites.
template <class Use>
void use_totals(cudaStream_t stream, Sums* sums, std::size_t lanes, std::size_t channels, const Use& use) {
  if (lanes > folded_lanes) {
    launch(stream, folded_lanes * channels, FoldLanes{sums, lanes * channels, folded_lanes * channels});
    lanes = folded_lanes;
  }
  launch(stream, channels, UseTotals<Use>{sums, lanes * channels, channels, use});
}

}  // namespace gradgauge::cuda
