// Learning rates, as functions of the step alone.
#pragma once

#include <cstdint>

namespace gradgauge {

// Horovod's gradual warm-up: a straight line from the rate of one rank to `ranks` times that, which the last batch of
// the last warm-up epoch reaches.
struct Warmup {
  double base_rate = 0.001;
  int ranks = 1;
  std::int64_t steps_per_epoch = 1;
  int epochs = 3;

  // `step` counts batches from 0, across epochs.
  double rate(std::int64_t step) const {
    const std::int64_t length = epochs * steps_per_epoch;
    const double progress = step < length ? static_cast<double>(step + 1) / static_cast<double>(length) : 1.0;
    return base_rate * (1 + (ranks - 1) * progress);
  }
};

}  // namespace gradgauge
