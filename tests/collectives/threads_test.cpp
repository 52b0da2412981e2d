// What replicas in one process promise beyond the engine's contract.
#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "collectives/reducer.hpp"
#include "collectives/threads/launch.hpp"
#include "tests/support/mpi_test.hpp"
#include "tests/support/support.hpp"
#include "tests/support/test_device.hpp"

namespace gradgauge::testing {
namespace {

void run(int replicas, const std::function<void(Group&)>& work) {
  run_on_threads(replicas, Watchdog({60, 120, std::filesystem::temp_directory_path()}, 0), work);
}

RANK_TEST(Threads, ExchangeHostValues) {
  Group& group = world();
  for (int round = 0; round < 200; ++round) {
    std::array<std::int64_t, 2> most{group.rank() + round, -group.rank() - 1};
    std::array<double, 1> total{0.5};
    group.max(most);
    group.sum(total);
    EXPECT_EQ(most, (std::array<std::int64_t, 2>{group.size() - 1 + round, -1}));
    EXPECT_EQ(total[0], 0.5 * group.size());
    EXPECT_EQ(group.broadcast(std::string(group.rank() * 20, 'x'), round % group.size()).size(),
              round % group.size() * 20U);
    EXPECT_EQ(group.allgather(std::to_string(group.rank())).back(), std::to_string(group.size() - 1));
  }
}

TEST(Threads, AReplicaThatThrowsReleasesTheOthersAndItsErrorSurfaces) {
  for (int failing = 0; failing < 3; ++failing) {
    std::atomic<int> rounds = 0;
    const auto work = [&](Group& group) {
      const auto device = test_device();
      Engine engine(group, *device, {});
      Reducer reducer(engine, {{"a", {5000}}}, {});
      for (int round = 0; round < 5; ++round, ++rounds) {
        if (round == 3 && group.rank() == failing) throw wrong_result("replica {} broke", failing);
        reducer.allreduce(Reduction::sum);
      }
    };
    EXPECT_TRUE(fails_with([&] { run(3, work); }, {fmt::format("replica {} broke", failing)}, ExitCode::wrong_result));
    EXPECT_EQ(rounds, 9);
  }
}

TEST(Threads, AReplicaThatEndsEarlyIsNamed) {
  const auto work = [](Group& group) {
    if (group.rank() != 1) group.barrier();
  };
  EXPECT_TRUE(fails_with([&] { run(3, work); }, {"replica 1 ended"}, ExitCode::stalled));
  EXPECT_TRUE(fails_with([&] { run(0, work); }, {"at least 1"}));
}

}  // namespace
}  // namespace gradgauge::testing
