// The values are those that h5py reads from v1/checkpoint-1.h5. Neither they nor the file may ever change.
#include "store/snapshot.hpp"
#include "tests/formats/tiny_training.hpp"
#include "tests/support/mpi_test.hpp"
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

using NamedValues = std::map<std::string, std::vector<float>>;

Path kept_snapshot() { return source_folder() / "tests/formats/v1/checkpoint-1.h5"; }

NamedValues kept_values() {
  return {
      {"wide_linear/ad_id/embedding_weights:0", {-0.030644946F, 0.034738354F}},
      {"wide_linear/numeric/embedding_weights:0",
       {0.02060414F, 0.020918418F, 0.021229425F, 0.021531088F, 0.021831973F, 0.022128772F, 0.022419607F, 0.022705454F,
        0.022982681F, 0.023263538F, 0.02353128F, 0.0237978F, 0.024056308F}},
      {"wide_linear/bias:0", {0.014369057F}},
      {"deep_embedded/ad_id/embedding_weights:0", {-0.8698416F, -0.14629492F}},
      {"dense/kernel:0",
       {0.43919668F, 0.35067907F,  -0.5831659F,  -0.12800777F, -0.22746225F, -0.14805314F, 0.107368805F,
        0.5582771F,  -0.25320315F, -0.42263928F, 0.23607555F,  0.050671972F, -0.2254144F,  0.5273813F,
        -0.5350424F, -0.18216796F, 0.05355727F,  0.462688F,    0.30772388F,  -0.38396668F, 0.010341143F,
        0.5722114F,  0.4611043F,   0.31778273F,  0.07560228F,  -0.63225555F, 0.05835328F,  0.28455168F}},
      {"dense/bias:0", {-0.031178206F, -0.03187421F}},
      {"dense_1/kernel:0", {-0.13692051F, -0.506721F}},
      {"dense_1/bias:0", {0.03220106F}},
      {"rms of deep_embedded/ad_id/embedding_weights:0", {0.00043350295F, 0.00073368824F}},
      {"rms of dense/kernel:0",
       {0.00026835254F, 0.0034893905F,  0.00027846562F, 0.0036192625F,  0.00037762072F, 0.0050014206F,  0.0002889444F,
        0.003753699F,   0.0002993108F,  0.0038886094F,  0.00031027955F, 0.0040260195F,  0.00032109884F, 0.004166157F,
        0.0003324744F,  0.0043053236F,  0.0003436283F,  0.0044521983F,  0.00035531126F, 0.004599857F,   0.0003670193F,
        0.0047518243F,  0.00037893924F, 0.0049021645F,  0.00039104407F, 0.0050573735F,  0.00040363663F, 0.005216932F}},
      {"rms of dense/bias:0", {0.000102060614F, 0.0012822202F}},
      {"rms of dense_1/kernel:0", {0.0012118677F, 0.032581132F}},
      {"rms of dense_1/bias:0", {0.0046056006F}},
      {"accumulator of wide_linear/ad_id/embedding_weights:0", {0.2508949F, 0.38167754F}},
      {"accumulator of wide_linear/numeric/embedding_weights:0",
       {0.14649768F, 0.14844514F, 0.15045293F, 0.1524684F, 0.15456094F, 0.1566927F, 0.15887062F, 0.1610914F,
        0.16331561F, 0.16565675F, 0.16796464F, 0.17035559F, 0.17274657F}},
      {"accumulator of wide_linear/bias:0", {0.12165559F}},
      {"linear of wide_linear/ad_id/embedding_weights:0", {0.76749367F, -1.0730689F}},
      {"linear of wide_linear/numeric/embedding_weights:0",
       {-0.39431188F, -0.40297848F, -0.41172627F, -0.42036438F, -0.42915368F, -0.4379774F, -0.44680682F, -0.45565528F,
        -0.46439183F, -0.47342408F, -0.482197F, -0.49111706F, -0.49992368F}},
      {"linear of wide_linear/bias:0", {-0.25059032F}}};
}

TEST(Version1, TheSnapshotOpensWhole) {
  const NumberMap unread{{"loss_scale", -1}, {"good_steps", -1}, {"skipped_steps", -1}};
  Snapshot snapshot{.model = {{{"wide_linear/ad_id/embedding_weights:0", {2, 1}},
                               {"wide_linear/numeric/embedding_weights:0", {13, 1}},
                               {"wide_linear/bias:0", {1}},
                               {"deep_embedded/ad_id/embedding_weights:0", {2, 1}},
                               {"dense/kernel:0", {14, 2}},
                               {"dense/bias:0", {2}},
                               {"dense_1/kernel:0", {2, 1}},
                               {"dense_1/bias:0", {1}}}},
                    .optimizers = {{"wide", "ftrl", 0, unread, {"accumulator", "linear"}, {0, 1, 2}},
                                   {"deep", "rmsprop", 0, unread, {"rms"}, {3, 4, 5, 6, 7}}}};
  NamedValues values;
  read_snapshot(kept_snapshot(), snapshot, [&](const TensorKey& key, std::span<const float> from) {
    const std::string slot = key.optimizer ? snapshot.optimizers[*key.optimizer].slots[key.slot] + " of " : "";
    values[slot + snapshot.model.weights[key.tensor].name].assign(from.begin(), from.end());
  });
  EXPECT_EQ(values, kept_values());
  for (const SavedOptimizer& optimizer : snapshot.optimizers) {
    EXPECT_EQ(optimizer.steps, 3);
    EXPECT_EQ(optimizer.scalars, (NumberMap{{"loss_scale", 32768}, {"good_steps", 3}, {"skipped_steps", 0}}));
  }
  const TrainingPosition position{
      .workload = "wide-deep",
      .epoch = 1,
      .steps = 3,
      .ranks = 1,
      .batch = 2,
      .seed = 12,
      .settings = {{"amp", "on"}, {"backward-passes", "1"}, {"data-checksum", "0123456789abcdef"}},
      .numbers = {{"accuracy", 0.5},
                  {"epoch_open", 0.0},
                  {"first_batch", 2.0},
                  {"first_ranks", 1.0},
                  {"loss", 0.7727325359980265},
                  {"samples", 6.0},
                  {"steps_per_epoch", 3.0},
                  {"work", 6.0}}};
  EXPECT_EQ(snapshot.position, position);
}

RANK_TEST(Version1, TrainingGoesOnFromTheSnapshot) {
  const ScratchFolder folder;
  std::filesystem::copy(kept_snapshot(), folder.path());
  const std::unique_ptr<Device> device = make_cpu_device(1);
  Workload workload = tiny_workload(2);
  TrainingRecord record;
  Trainer trainer(world(), *device, workload, {.seed = 12, .snapshots = folder.path(), .resume = true}, record);
  const NamedValues kept = kept_values();
  for (std::size_t i = 0; i < workload.network.tensors.size(); ++i) {
    const TensorSpec& spec = workload.network.tensors[i].spec;
    EXPECT_EQ(device->read(trainer.replica().model().values(i), spec.count()), kept.at(spec.name));
  }
  TrainingObserver observer;
  trainer.run(observer);
  EXPECT_EQ(record.first_step, 3);
  EXPECT_EQ(record.steps(), 3U);
}

}  // namespace
}  // namespace gradgauge::testing
