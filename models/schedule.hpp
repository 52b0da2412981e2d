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

// The rate of Wide & Deep's deep part. The first step runs at the full rate, and the ramp falls to a quarter at its
// top, both as in the original. It does not depend on the number of ranks.
struct DeepSchedule {
  std::int64_t steps_per_epoch = 1;
  std::int64_t epochs = 20;
  std::int64_t warmup_epochs = 6;
  double base_rate = 0.00012;

  // `step` counts batches from 0, across epochs.
  double rate(std::int64_t step) const {
    const std::int64_t ramp = warmup_epochs * steps_per_epoch;
    if (step == 0) return base_rate;
    if (step < ramp) return base_rate * static_cast<double>(step) / static_cast<double>(ramp);
    return base_rate / (2 * step <= steps_per_epoch * (warmup_epochs + epochs) ? 4 : 8);
  }
};

}  // namespace gradgauge
