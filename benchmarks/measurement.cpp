#include "benchmarks/measurement.hpp"

#include <algorithm>
#include <array>

#include "core/clock.hpp"

namespace gradgauge {
namespace {

constexpr double fewest_iterations = 6;  // the fewest that give a median a 95% interval
constexpr double most_iterations = 1e6;

// A run file is rewritten after each case, so it keeps at most 1000 samples a rank, and fewer on many ranks.
std::int64_t sample_cap(int ranks) { return std::clamp<std::int64_t>((1 << 18) / ranks, 32, 1000); }

double iterate(Group& group, Experiment& trial) {
  double seconds = 0;
  trial.prepare();
  {
    const Watchdog::Wait wait(group.watchdog(), trial.name());
    group.barrier();
    trial.lead_in();
    const double start = now();
    trial.run();
    seconds = now() - start;
  }
  trial.check();
  return seconds;
}

double wall_seconds_of(Group& group, Experiment& trial, std::int64_t iterations) {
  const double start = now();
  for (std::int64_t i = 0; i < iterations; ++i) iterate(group, trial);
  std::array<std::int64_t, 1> nanoseconds{static_cast<std::int64_t>((now() - start) * 1e9) + 1};
  group.max(nanoseconds);
  return static_cast<double>(nanoseconds[0]) / 1e9;
}

}  // namespace

std::int64_t warm_up(Group& group, Experiment& trial, const Duration& duration) {
  iterate(group, trial);  // forms the connections, so it says nothing of the others
  double each = 0;
  double spent = 0;
  for (std::int64_t batch = 1; batch == 1 || spent < duration.warmup_seconds.value_or(duration.seconds / 10);
       batch *= 2) {
    const double seconds = wall_seconds_of(group, trial, batch);
    each = seconds / static_cast<double>(batch);
    spent += seconds;
  }
  return duration.iterations.value_or(std::clamp(duration.seconds / each, fewest_iterations, most_iterations));
}

BenchCase measure(Group& group, Experiment& trial, std::int64_t iterations) {
  const std::int64_t kept = std::min(iterations, sample_cap(group.size()));
  std::vector<float> own(kept);
  for (std::int64_t i = 0; i < iterations; ++i) own[i * kept / iterations] = static_cast<float>(iterate(group, trial));

  BenchCase record = trial.describe();
  record.iterations = iterations;
  auto wrong = static_cast<double>(trial.wrong());
  group.sum({&wrong, 1});
  record.wrong = static_cast<std::int64_t>(wrong);
  record.seconds = gather_rows<float>(group, own, 1);
  return record;
}

}  // namespace gradgauge
