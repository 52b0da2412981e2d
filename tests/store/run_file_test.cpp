#include "store/run_file.hpp"

#include <cmath>
#include <numeric>

#include "store/hdf5.hpp"
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

template <class T>
std::vector<T> rising(std::size_t count, T first) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// No field has its default, and no two have the same value.
Run full_run() {
  const RankRecord first{"n\xff\n01", "worker", "EPYC", "H100 GPU-1", "0-3", "Open MPI 4", 1, 4};
  const RankRecord second{"nœud02", "server", "Xeon", "", "4,6", "MPICH 4", 2, 2};
  const TrainingRecord training{"resnet50",
                                {{"batch", "32"}, {"a/b", "\"$(x)\""}},
                                "synthetic images",
                                "00ff",
                                1.5e9,
                                94'000'000,
                                4,
                                100,
                                1,
                                2,
                                5,
                                1.7e9,
                                {10, 20, 30, 40},
                                rising(4, 0.25F),
                                rising(3 * 2 * phase_count, 0.5F),
                                rising(6, 30),
                                rising(6, 2.25F),
                                rising(6, 0.125F),
                                {0.1F, 0.2F, 0.3F},
                                {0, 1, 0},
                                rising(3, 1.6e9),
                                {{3, 102, 0.7, 0.8}},
                                {{102, {{"test_loss", 0.4}, {"test_accuracy", 0.9}}}, {102, {{"test_accuracy", 0.5}}}},
                                {2, {0, 1, 2, 3, 4, 5, 6, 255}, {7, 9}},
                                "abcd"};
  const std::vector<BenchCase> cases{
      {"allreduce/4B", "allreduce", "size", {{"algorithm", "ring"}}, 4, 1, 2, 900, 0, rising(6, 1.0F), {1, 0}},
      {"join", "join", "latency", {}, 0, 0, 0, 0, 0, {}},
      {"broadcast/<list>", "broadcast", "<list>", {{"root", "1"}}, 1LL << 40, 5, 6, 7, 8, rising(2, 9.0F)}};
  return {
      true,
      "it failed",
      {{"version", "0.1.0"}, {"", "no key"}},
      {{"out", ""}},
      {{"OMP_NUM_THREADS", "4"}},
      {"testbed"},
      {"one", "two"},
      {{"2026-01-02T03:04:05Z", {first, second}, true, {{"affinity", "warning", "bound", "unbind"}}, cases, training},
       {"later", {second}, false}},
      {},
      {{1, "lost rank", "rank 0", 1.8e9}}};
}

class RunFile : public ::testing::Test {
 protected:
  gradgauge::Run round_trip(const gradgauge::Run& run) const {
    write_run(file, run);
    return read_run(file);
  }
  ::testing::AssertionResult is_refused(std::initializer_list<std::string> parts) const {
    return fails_with([&] { read_run(file); }, parts);
  }

  // Up to the ranks of its one generation, whose `node` column has `nodes` entries; `finish` may add to that.
  void write_by_hand(std::size_t nodes, const std::function<void(const h5::Group&)>& finish) const {
    h5::write_file(file, [&](const h5::Group& root) {
      root.set_attribute<std::string>("format", "gradgauge-run");
      root.set_attribute("format_version", 1);
      root.set_attribute("completed", 1);
      root.set_attribute<std::string>("failure", "");
      for (const char* map : {"provenance", "options", "environment"}) root.write<std::string>(map, {}, {0, 2});
      for (const char* list : {"marks", "warnings"}) root.write<std::string>(list, {}, {0});
      const h5::Group generation = root.create("generations/0");
      generation.set_attribute<std::string>("started", "");
      generation.set_attribute("oversubscribed", 0);
      for (const std::string column : {"host", "role", "cpu", "gpu", "affinity", "libraries"}) {
        generation.write<std::string>("ranks/" + column, {"a", "b"});
      }
      generation.write("ranks/node", rising(nodes, 0));
      generation.write<std::int32_t>("ranks/threads", {1, 1});
      finish(generation);
    });
  }

  void write_one_case(const std::vector<std::int64_t>& first_row, const Shape& seconds) const {
    write_by_hand(2, [&](const h5::Group& generation) {
      const h5::Group cases = generation.create("cases");
      for (const char* column : {"name", "operation", "subject"}) cases.write(column, std::vector<std::string>(1));
      for (const char* column : {"bytes", "tensors", "buckets", "iterations", "wrong"}) {
        cases.write(column, rising(1, 0));
      }
      cases.write<std::string>("setting_names", {}, {0});
      cases.write<std::string>("settings", {}, {1, 0});
      cases.write("first_row", first_row);
      cases.write<float>("seconds", rising(element_count(seconds), 1.0F), seconds);
    });
  }

  ScratchFolder folder;
  Path file = folder / "run.h5";
};

TEST_F(RunFile, KeepsEveryField) { EXPECT_TRUE(round_trip(full_run()) == full_run()); }

TEST_F(RunFile, KeepsARunThatHasOnlyStarted) {
  gradgauge::Run run;
  EXPECT_TRUE(round_trip(run) == run);
  run.generations.push_back({"now", {RankRecord{}}, false, {}, {}, TrainingRecord{}});
  EXPECT_TRUE(round_trip(run) == run);
}

TEST_F(RunFile, KeepsTheOrderOfMoreThanTenGenerations) {
  gradgauge::Run run;
  for (int i = 0; i < 12; ++i) run.generations.push_back({std::to_string(i), {RankRecord{}}});
  EXPECT_TRUE(round_trip(run) == run);
}

TEST_F(RunFile, HasTheDocumentedLayout) {
  write_run(file, full_run());
  const h5::Group root = h5::open_file(file);
  EXPECT_EQ(root.attribute<std::string>("format"), "gradgauge-run");
  EXPECT_EQ(root.attribute<std::int32_t>("format_version"), 1);
  const h5::Group generation = root.open("generations/0");
  EXPECT_EQ(generation.shape("training/phase_seconds"), (Shape{3, 2, 7}));
  EXPECT_EQ(generation.read<std::string>("training/phase_names")[3], "straggler");
  EXPECT_EQ(generation.shape("cases/seconds"), (Shape{4, 2}));
  EXPECT_EQ(generation.read<std::int64_t>("cases/first_row"), (std::vector<std::int64_t>{0, 3, 3, 4}));
  EXPECT_EQ(generation.read<std::string>("cases/settings"), (std::vector<std::string>{"ring", "", "", "", "", "1"}));
}

TEST_F(RunFile, StaysSmallWithManyCases) {
  gradgauge::Run run = full_run();
  run.generations[0].cases.resize(500, run.generations[0].cases[0]);
  write_run(file, run);
  EXPECT_LT(std::filesystem::file_size(file), 500 * 400);
}

TEST_F(RunFile, ARecordThatDoesNotFitItsRanksLeavesTheOldFile) {
  write_run(file, full_run());
  gradgauge::Run run = full_run();
  run.generations[0].cases[0].seconds.pop_back();
  EXPECT_TRUE(fails_with([&] { write_run(file, run); }, {"allreduce/4B", "5 times for 2 ranks"}));
  EXPECT_TRUE(read_run(file) == full_run());
}

TEST_F(RunFile, NamesAMissingForeignOrCutOffFile) {
  EXPECT_TRUE(is_refused({"run.h5", "No such file"}));
  write_file(file, "not HDF5");
  EXPECT_TRUE(is_refused({"run.h5", "cannot open it as HDF5"}));
  write_run(file, full_run());
  EXPECT_TRUE(is_run_file(file));
  std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
  EXPECT_TRUE(is_refused({"run.h5", "truncated"}));

  h5::write_file(file, [](const h5::Group& root) { root.set_attribute("format", 3); });
  EXPECT_TRUE(is_refused({"run.h5 is not a gradgauge run file"}));
  h5::write_file(file, [](const h5::Group& root) { root.set_attribute<std::string>("format", "gradgauge-snapshot"); });
  EXPECT_TRUE(is_refused({"not a gradgauge run file", "gradgauge-snapshot"}));
  EXPECT_FALSE(is_run_file(file));
}

TEST_F(RunFile, NamesANewerVersion) {
  h5::write_file(file, [](const h5::Group& root) {
    root.set_attribute<std::string>("format", "gradgauge-run");
    root.set_attribute("format_version", 2);
  });
  EXPECT_TRUE(is_refused({"run.h5", "format version 2", "newer gradgauge"}));
}

TEST_F(RunFile, ChecksShapesAgainstEachOther) {
  write_by_hand(3, [](const h5::Group&) {});
  EXPECT_TRUE(is_refused({"run.h5", "/generations/0/ranks/node has the shape [3], and should have [2]"}));
  write_one_case({0, 3}, {3, 2});
  EXPECT_EQ(read_run(file).generations[0].cases[0].seconds, rising(6, 1.0F));
  write_one_case({0, 3}, {2, 3});
  EXPECT_TRUE(is_refused({"cases/seconds has the shape [2,3], and should have [3,2]"}));
  write_one_case({4, 3}, {3, 2});
  EXPECT_TRUE(is_refused({"first_row does not rise from 0"}));
}

TEST_F(RunFile, RefusesImpossibleTimes) {
  for (const float time : {NAN, INFINITY, -1.0F}) {
    gradgauge::Run run = full_run();
    run.generations[0].cases[0].seconds[1] = time;
    write_run(file, run);
    EXPECT_TRUE(is_refused({"cases/seconds", "negative or not finite"}));
  }
}

}  // namespace
}  // namespace gradgauge::testing
