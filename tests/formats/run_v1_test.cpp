// The values are those that h5py reads from v1/run.h5. Neither they nor the file may ever change.
#include <sstream>

#include "store/run_file.hpp"
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

constexpr const char* libraries = "Open MPI v4.1.4, products by gradgauge; Highway 1.0.3 on AVX3";
constexpr const char* crowding =
    "ranks 0-1 (node1) have more threads than the CPUs that they share, so the times measure the scheduler too";
constexpr const char* remedy =
    "Start fewer ranks on a node, lower --threads, or bind each rank to CPUs of its own: srun --cpu-bind=cores";

// From KEY=VALUE words.
TextMap pairs(const std::string& text) {
  TextMap map;
  std::istringstream words(text);
  for (std::string key; std::getline(words >> std::ws, key, '=');) words >> map[key];
  return map;
}

RankRecord rank(const std::string& role, int threads) {
  return {"node1", role, "x86-64", "", "0-1", libraries, 0, threads};
}

std::vector<std::uint8_t> sample_pixels() {
  std::vector<std::uint8_t> pixels(4 * 28 * 28);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i % 251;
  return pixels;
}

Generation killed_training() {
  return {.started = "2026-12-25T19:26:18Z",
          .ranks = {rank("worker", 2), rank("worker", 2)},
          .oversubscribed = true,
          .findings = {{"oversubscription", "warning", crowding, remedy}},
          .training = TrainingRecord{
              .workload = "mnist-mlp",
              .settings = pairs("algorithm=auto backward-passes=2 batch=1 commit-every=2 compression=none device=cpu "
                                "fusion=inplace overlap=on threads=2 threshold=16384"),
              .data_name = "IDX images",
              .data_checksum = "fc35d72ad492dae4",
              .flop_per_sample = 1636352.0,
              .gradient_bytes = 1628200,
              .buckets = 4,
              .first_step = 0,
              .warmup_steps = 1,
              .repeated_steps = 0,
              .unrecorded_steps = 3,
              .unrecorded_until = 1798226778.956077,
              .bucket_bytes = {40, 20480, 2048, 1605632},
              .bucket_ready = {0.00012080511F, 0.0003378577F, 0.00042502666F, 0.99995476F},
              .phase_seconds = {2.664e-06F,     0.000179208F,   0.001394F,      3.3100014e-07F, 2.3999996e-07F,
                                9.3099993e-07F, 3.0000137e-08F, 2.554e-06F,     0.000165678F,   0.0001475F,
                                0.000000F,      2.3999996e-07F, 7.31e-07F,      3.0000137e-08F, 1.442e-06F,
                                0.000179859F,   0.030771097F,   0.000000F,      0.033074565F,   0.026914854F,
                                0.002262366F,   1.3619999e-06F, 9.7635e-05F,    0.016153354F,   0.018878926F,
                                0.033074565F,   0.012011113F,   0.002135687F,   9.614e-06F,     0.000190654F,
                                0.000211146F,   3.9999986e-07F, 1.0000008e-07F, 3.4650002e-06F, 3.09999e-08F,
                                4.516e-06F,     0.000152798F,   0.000158297F,   0.000000F,      1.0000008e-07F,
                                1.101e-06F,     2.999991e-08F,  5.128e-06F,     0.000151366F,   0.023362912F,
                                0.016092405F,   0.01603724F,    0.039913513F,   0.000107961F,   1.0020001e-06F,
                                0.000100169F,   0.039595976F,   0.000000F,      0.01603724F,    0.023866385F,
                                0.000111286F},
              .samples = {1, 1, 1, 1, 1, 1, 1, 1},
              .loss = {1.5891825F, 1.9832567F, 1.9832567F, 1.5891825F, 3.4966059F, 3.4966059F, 3.7717469F, 3.7717469F},
              .accuracy = {1.0F, 0, 0, 1.0F, 0, 0, 0, 0},
              .learning_rate = {0.001F, 0.001F, 0.001F, 0.001F},
              .exchanged = {0, 1, 0, 1},
              .step_ends = {1798226778.5927393, 1798226778.6859477, 1798226778.7081082, 1798226778.803788},
              .epochs = {{1, 4, 2.7101979851722717, 0.25}},
              .weights_checksum = ""}};
}

Generation resumed_training() {
  return {.started = "2026-12-25T19:26:19Z",
          .ranks = {rank("worker", 2)},
          .oversubscribed = false,
          .training = TrainingRecord{
              .workload = "mnist-mlp",
              .settings = pairs("algorithm=auto backward-passes=2 batch=1 commit-every=2 compression=none device=cpu "
                                "fusion=inplace overlap=on threads=2 threshold=16384"),
              .data_name = "IDX images",
              .data_checksum = "fc35d72ad492dae4",
              .flop_per_sample = 1636352.0,
              .gradient_bytes = 1628200,
              .buckets = 4,
              .first_step = 6,
              .warmup_steps = 1,
              .repeated_steps = 1,
              .unrecorded_steps = 0,
              .unrecorded_until = 0.0,
              .bucket_bytes = {40, 20480, 2048, 1605632},
              .bucket_ready = {0.00528939F, 0.017937247F, 0.025122516F, 0.9990511F},
              .phase_seconds = {1.963e-06F,     0.000210794F,   0.000172017F,   0.000000F,      1.7000002e-07F,
                                1.3420001e-06F, 2.999991e-08F,  1.1120001e-06F, 0.000151035F,   0.001591235F,
                                0.000000F,      6.149e-06F,     0.000207179F,   0.00850382F,    2.8040001e-06F,
                                0.000135823F,   0.000158116F,   0.000000F,      1.0000008e-07F, 1.1719999e-06F,
                                4.000003e-08F,  9.5099995e-07F, 9.7015e-05F,    0.000186028F,   0.000000F,
                                4.8969996e-06F, 0.000216573F,   0.000280799F},
              .samples = {1, 1, 1, 1},
              .loss = {0.43543258F, 1.5633559F, 0.571896F, 0.19885355F},
              .accuracy = {1.0F, 0, 1.0F, 1.0F},
              .learning_rate = {0.001F, 0.001F, 0.001F, 0.001F},
              .exchanged = {0, 1, 0, 1},
              .step_ends = {1798226779.4561574, 1798226779.4666214, 1798226779.536043, 1798226779.5368307},
              .epochs = {{2, 8, 0.9511243440210819, 0.5}, {3, 10, 0.3853747844696045, 1.0}},
              .evaluations = {{10, {{"test_accuracy", 1.0}, {"test_loss", 0.49459365010261536}}}},
              .weights_checksum = "0264ddf6aebabb0e"}};
}

Generation training_with_images() {
  return {.started = "2026-12-25T19:26:20Z",
          .ranks = {rank("worker", 1)},
          .oversubscribed = false,
          .training = TrainingRecord{
              .workload = "mnist-replicated",
              .settings = pairs("algorithm=auto backward-passes=1 batch=2 compression=none device=cpu fusion=inplace "
                                "overlap=on threads=1 threshold=26214400 transport=threads"),
              .data_name = "IDX images",
              .data_checksum = "fc35d72ad492dae4",
              .flop_per_sample = 427904.0,
              .gradient_bytes = 419752,
              .buckets = 1,
              .first_step = 0,
              .warmup_steps = 0,
              .repeated_steps = 0,
              .unrecorded_steps = 0,
              .unrecorded_until = 0.0,
              .bucket_bytes = {419776},
              .bucket_ready = {0.9929625F},
              .phase_seconds = {3.445e-06F, 6.2313e-05F, 3.9299e-05F, 0.000000F, 1.0195e-05F, 2.0731e-05F,
                                2.999991e-08F, 8.210002e-07F, 1.6435e-05F, 8.442e-06F, 0.000000F, 3.2100002e-07F,
                                1.0345e-05F, 2.999991e-08F},
              .samples = {2, 2},
              .loss = {2.25936F, 2.6417809F},
              .accuracy = {0, 0},
              .learning_rate = {0.1F, 0.1F},
              .exchanged = {1, 1},
              .step_ends = {1798226780.0998526, 1798226780.0998952},
              .epochs = {{1, 2, 2.4505704641342163, 0.0}},
              .evaluations = {{2, {{"test_accuracy", 0.0}, {"test_loss", 2.1807169914245605}}}},
              .sample_images = {28, sample_pixels(), {3, 4, 5, 6}},
              .weights_checksum = "774dd5f43a48ce20"}};
}

Generation node_benchmark() {
  return {.started = "2026-12-25T19:26:20Z",
          .ranks = {rank("worker", 1), rank("worker", 1)},
          .oversubscribed = false,
          .cases = {{.name = "nodes/compute",
                     .operation = "nodes",
                     .subject = "compute",
                     .settings = pairs("device=cpu flop=9961472 threads=1 turns=off"),
                     .bytes = 0,
                     .tensors = 0,
                     .buckets = 0,
                     .iterations = 2,
                     .wrong = 0,
                     .seconds = {5.3219e-05F, 5.3189e-05F, 5.3039e-05F, 5.3169e-05F}},
                    {.name = "nodes/link/8B/round:0",
                     .operation = "nodes",
                     .subject = "link",
                     .settings = pairs("device=cpu round=0 turns=off"),
                     .bytes = 8,
                     .tensors = 0,
                     .buckets = 0,
                     .iterations = 2,
                     .wrong = 0,
                     .seconds = {4.667e-06F, 2.8099998e-07F, 8.933e-06F, 2.2100016e-07F},
                     .partners = {1, 0}}}};
}

Generation pipeline_benchmark() {
  return {
      .started = "2026-12-25T19:26:21Z",
      .ranks = {rank("worker", 1), rank("data-worker", 1)},
      .oversubscribed = false,
      .cases = {{.name = "pipeline/service/data-threads:1/image-size:8/data-workers:1",
                 .operation = "pipeline",
                 .subject = "service",
                 .settings = pairs("batch=32 data-threads=1 data-workers=1 device=cpu filter-repeats=1 image-size=8"),
                 .bytes = 294912,
                 .tensors = 384,
                 .buckets = 0,
                 .iterations = 2,
                 .wrong = 0,
                 .seconds = {0.001574579F, 0.005071898F}}}};
}

// `launch` is a Run or an EarlierLaunch.
void expect_launch(const auto& launch, int number) {
  const std::string supervisor = fmt::format("./.train.h5.elastic-0e474ebb1a4722c7/{}", number);
  EXPECT_EQ(launch.failure, "");
  EXPECT_EQ(launch.provenance,
            (TextMap{{"command",
                      "gradgauge train mnist-mlp --data idx --epochs 4 --batch 1 --backward-passes 2 --warmup 1 "
                      "--threads 2 --threshold 16K --commit-every 2 --inject kill:rank=1:step=7 --out train.h5 "
                      "--snapshots=train.snapshots --resume --supervisor=" +
                          supervisor},
                     {"commit", "accd42a6050a"},
                     {"compiler", "GNU 12.2.0"},
                     {"libraries", std::string(libraries) + ", HDF5 1.10.8"},
                     {"version", "0.1.0"}}));
  EXPECT_EQ(launch.options,
            pairs("WORKLOAD=mnist-mlp algorithm=auto average-passes=on backward-passes=2 batch=1 commit-every=2 "
                  "compression=none data=idx device=cpu epochs=4 fusion=inplace inject=kill:rank=1:step=7 "
                  "join-divisor=all json=off math=fp32 out=train.h5 overlap=on resume=on seed=1 segment=32KiB "
                  "snapshot-every=600 snapshots=train.snapshots stall-limit=600 stall-warning=60 threads=2 "
                  "threshold=16KiB transport=auto warmup=1 supervisor=" +
                  supervisor));
  EXPECT_EQ(launch.environment, pairs("OMP_NUM_THREADS=2"));
}

TEST(Version1, TheRunFileOpensWhole) {
  const gradgauge::Run run = read_run(source_folder() / "tests/formats/v1/run.h5");
  EXPECT_TRUE(run.completed);
  expect_launch(run, 2);
  EXPECT_EQ(run.marks, (std::vector<std::string>{"testbed", "injected"}));
  EXPECT_EQ(run.warnings, std::vector{fmt::format("{}. {}", crowding, remedy)});
  ASSERT_EQ(run.earlier_launches.size(), 1U);
  EXPECT_EQ(run.earlier_launches[0].end_generation, 1);
  expect_launch(run.earlier_launches[0], 1);
  EXPECT_TRUE(run.interruptions ==
              (std::vector<Interruption>{{1, "lost rank", "rank 1 (node1): Killed", 1798226779.0076923}}));
  ASSERT_EQ(run.generations.size(), 5U);
  EXPECT_TRUE(run.generations[0] == killed_training());
  EXPECT_TRUE(run.generations[1] == resumed_training());
  EXPECT_TRUE(run.generations[2] == training_with_images());
  EXPECT_TRUE(run.generations[3] == node_benchmark());
  EXPECT_TRUE(run.generations[4] == pipeline_benchmark());
}

}  // namespace
}  // namespace gradgauge::testing
