// The one driver that owns all timing.
#pragma once

#include <cstdint>
#include <optional>

#include "benchmarks/trial.hpp"

namespace gradgauge {

struct Duration {
  double seconds = 0.2;                    // of wall time, with the filling and checking between iterations
  std::optional<std::int64_t> iterations;  // in place of that
  std::optional<double> warmup_seconds;    // a tenth of `seconds` by default
};

// Runs untimed iterations, and returns how many timed ones fit the duration: the same number on every rank.
std::int64_t warm_up(Group& group, Experiment& trial, const Duration& duration);

// Times and checks `iterations`. Every rank gets the count of wrong elements, and rank 0 all ranks' samples.
BenchCase measure(Group& group, Experiment& trial, std::int64_t iterations);

}  // namespace gradgauge
