// What the engine adds to a round, for benchmarks/limits.py. It prints one JSON object for each comparison, whose two
// sides are timed in alternate iterations.
#include <algorithm>
#include <array>

#include "collectives/launch.hpp"
#include "collectives/mpi/mpi_group.hpp"
#include "collectives/reducer.hpp"
#include "core/clock.hpp"
#include "core/units.hpp"

namespace gradgauge {
namespace {

constexpr EngineOptions with_library{.transport = {.algorithm = Algorithm::library}};

std::vector<TensorSpec> equal_tensors(int count, std::size_t bytes) {
  std::vector<TensorSpec> tensors(count, {"", {static_cast<std::int64_t>(bytes / sizeof(float))}});
  for (int i = 0; i < count; ++i) tensors[i].name = std::to_string(i);
  return tensors;
}

CheckPattern constant(double value) {
  CheckPattern pattern;
  std::fill_n(pattern.values, CheckPattern::period, value);
  return pattern;
}

void submit_all(Reducer& reducer, Reduction reduction) {
  reducer.begin(reduction);
  for (std::size_t handle = 0; handle < reducer.specs().size(); ++handle) reducer.ready(handle);
  reducer.finish();
}

// `time(side)` gives the seconds of one iteration of side 0 or 1. Prints the medians of the slowest rank.
void compare_sides(Group& world, std::string_view limit, const std::string& name,
                   const std::function<double(int)>& time) {
  constexpr double seconds = 0.1;
  constexpr std::size_t least_pairs = 11;
  std::array<std::vector<std::int64_t>, 2> nanoseconds;
  const double end = now() + seconds;
  for (std::int64_t goes_on = 1; goes_on != 0; world.max({&goes_on, 1})) {
    const int first = static_cast<int>(nanoseconds[0].size() % 2);
    for (const int side : {first, 1 - first})
      nanoseconds.at(side).push_back(static_cast<std::int64_t>(time(side) * 1e9));
    goes_on = now() < end || nanoseconds[0].size() < least_pairs ? 1 : 0;
  }
  std::array<double, 2> median_ms{};
  for (const int side : {0, 1}) {
    std::vector<std::int64_t>& samples = nanoseconds.at(side);
    world.max(samples);
    std::sort(samples.begin(), samples.end());
    median_ms.at(side) = static_cast<double>(samples[samples.size() / 2]) / 1e6;
  }
  if (world.rank() != 0) return;
  fmt::print("{{\"limit\":\"{}\",\"case\":\"{}\",\"ms\":{},\"base_ms\":{}}}\n", limit, name, median_ms[0],
             median_ms[1]);
}

void call_mpi_directly(MPI_Comm ranks, const Reducer& reducer) {
  std::array<std::int64_t, 5> header{};
  mpi::check(MPI_Allreduce(MPI_IN_PLACE, header.data(), header.size(), MPI_INT64_T, MPI_MAX, ranks), "MPI_Allreduce");
  for (const Bucket& bucket : reducer.plan().buckets) {
    mpi::check(MPI_Allreduce(MPI_IN_PLACE, reducer.arena() + bucket.offset, static_cast<int>(bucket.count), MPI_FLOAT,
                             MPI_SUM, ranks),
               "MPI_Allreduce");
  }
}

// The bare calls always sum, since MPI has no average.
void compare_with_bare_calls(Group& world, Device& device, int count, std::size_t bytes, Fusion fusion,
                             Reduction reduction) {
  Engine engine(world, device, with_library);
  Reducer reducer(engine, equal_tensors(count, bytes), {fusion});
  MPI_Comm ranks = dynamic_cast<mpi::MpiGroup&>(world).all();
  const Elements all{reducer.arena(), reducer.plan().arena_bytes / sizeof(float)};
  const CheckPattern ones = constant(1);
  const CheckPattern sums = constant(world.size());
  const std::string name =
      fmt::format("{} of {}x{}, fusion {}", name_of(reduction), count, exact_bytes(bytes), name_of(fusion));
  compare_sides(world, "round", name, [&](int side) {
    device.bucket_kernels().fill(all, ones);
    world.barrier();
    const double start = now();
    side == 0 ? submit_all(reducer, reduction) : call_mpi_directly(ranks, reducer);
    const double seconds = now() - start;
    const CheckPattern& expected = side == 0 && reduction == Reduction::average ? ones : sums;
    for (int handle = 0; handle < count; ++handle) {
      if (device.bucket_kernels().compare(reducer.tensor(handle), expected).count > 0) throw wrong_result("{}", name);
    }
    return seconds;
  });
}

// One tensor: a round of `auto`, header included, against the library's bare call.
void compare_auto_with_library(Group& world, Device& device, std::size_t bytes, bool broadcasts) {
  std::array engines{Engine(world, device, {}), Engine(world, device, with_library)};
  std::array reducers{Reducer(engines[0], equal_tensors(1, bytes), {}),
                      Reducer(engines[1], equal_tensors(1, bytes), {})};
  const CheckPattern own = constant(broadcasts ? world.rank() + 1 : 1);
  const CheckPattern expected = constant(broadcasts ? 1 : world.size());
  const std::string name = fmt::format("{} of {}", broadcasts ? "broadcast" : "sum", exact_bytes(bytes));
  compare_sides(world, "auto", name, [&](int side) {
    const Elements tensor = reducers.at(side).tensor(0);
    device.bucket_kernels().fill(tensor, own);
    world.barrier();
    const double start = now();
    if (side == 0) {
      broadcasts ? reducers[0].broadcast(0) : reducers[0].allreduce(Reduction::sum);
    } else {
      broadcasts ? engines[1].transport().broadcast(tensor, 0) : engines[1].transport().allreduce(tensor, 1);
    }
    const double seconds = now() - start;
    if (device.bucket_kernels().compare(tensor, expected).count > 0) throw wrong_result("{}", name);
    return seconds;
  });
}

// Rank 0 among any number of ranks that agree with it, and whose collectives take no time.
class EchoGroup final : public Group {
 public:
  EchoGroup(int ranks, Watchdog& watchdog)
      : placement_{.hosts = std::vector<std::string>(ranks), .node_of = std::vector<int>(ranks)}, watchdog_(watchdog) {}

  const Placement& placement() const override { return placement_; }
  Watchdog& watchdog() override { return watchdog_; }
  void barrier() override {}
  void max(std::span<std::int64_t> /*values*/) override {}
  void sum(std::span<double> /*values*/) override {}
  std::string broadcast(std::string bytes, int /*root*/) override { return bytes; }
  std::vector<std::string> gather(std::string_view bytes) override {
    return std::vector(placement_.hosts.size(), std::string(bytes));
  }
  std::unique_ptr<Transport> make_transport(Device& device, const TransportOptions& /*options*/) override {
    return std::make_unique<Idle>(device);
  }

 private:
  struct Idle final : Transport {
    explicit Idle(Device& own) : device(own) {}
    Memory allocate(std::size_t bytes) override { return device.allocate(bytes); }
    void allreduce(Elements /*values*/, double /*divisor*/) override {}
    void broadcast(Elements /*values*/, int /*root*/) override {}
    Device& device;
  };

  Placement placement_;
  Watchdog& watchdog_;
};

void compare_rank_counts(Group& world, Device& device) {
  std::array groups{EchoGroup(4096, world.watchdog()), EchoGroup(2, world.watchdog())};
  std::array engines{Engine(groups[0], device, with_library), Engine(groups[1], device, with_library)};
  const std::vector<TensorSpec> tensors = equal_tensors(200, 1024);
  const PlanOptions plan{.threshold_bytes = 16 << 10};
  std::array reducers{Reducer(engines[0], tensors, plan), Reducer(engines[1], tensors, plan)};
  compare_sides(world, "ranks", "4096 ranks", [&](int side) {
    const double start = now();
    submit_all(reducers.at(side), Reduction::average);
    return now() - start;
  });
}

void measure_round_costs(Group& world) {
  const std::unique_ptr<Device> device = make_cpu_device(1);
  for (const Reduction reduction : {Reduction::sum, Reduction::average}) {
    for (const auto& [count, bytes] : {std::pair(1, 4), {100, 1 << 10}, {64, 64 << 10}, {200, 460 << 10}}) {
      compare_with_bare_calls(world, *device, count, bytes, Fusion::inplace, reduction);
    }
    compare_with_bare_calls(world, *device, 100, 1 << 10, Fusion::off, reduction);
  }
  for (const bool broadcasts : {false, true}) {
    for (std::size_t bytes = 4; bytes <= std::size_t{256} << 20; bytes *= 2) {
      compare_auto_with_library(world, *device, bytes, broadcasts);
    }
  }
  compare_rank_counts(world, *device);
}

}  // namespace
}  // namespace gradgauge

int main() try {
  return static_cast<int>(gradgauge::run_on_all_ranks({}, gradgauge::measure_round_costs));
} catch (const std::exception& error) {
  return static_cast<int>(gradgauge::report_without_mpi(error));
}
