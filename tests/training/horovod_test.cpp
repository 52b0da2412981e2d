// The engine and the training loop against real Horovod runs on as many ranks.
#include "models/schedule.hpp"
#include "tests/collectives/engine_support.hpp"
#include "tests/support/reference.hpp"
#include "tests/training/small_workload.hpp"

namespace gradgauge::testing {
namespace {

h5::Group horovod_file() { return reference_file(fmt::format("horovod_{}_ranks.h5", world().size())); }

template <class T>
std::vector<T> own_part(const h5::Group& file, const std::string& dataset) {
  const std::vector<T> all = file.read<T>(dataset);
  const std::size_t length = all.size() / world().size();
  return {all.begin() + world().rank() * length, all.begin() + (world().rank() + 1) * length};
}

TEST(Horovod, Join) {
  const h5::Group file = horovod_file();
  const Values values = own_part<double>(file, "join/value");
  const std::int64_t width = file.shape("join/value").back();
  const int steps = own_part<std::int32_t>(file, "join/steps")[0];
  for_each_engine([&](Engine& engine) {
    Reducer reducer(engine, {{"value", {width}}}, {});
    for (int step = 0; step < steps; ++step) {
      for (const Reduction reduction : {Reduction::average, Reduction::sum}) {
        put(engine.device(), reducer.tensor(0), {values.begin() + step * width, values.begin() + (step + 1) * width});
        reducer.allreduce(reduction);
        EXPECT_TRUE(matches(file, fmt::format("join/{}", name_of(reduction)), get(engine.device(), reducer.tensor(0)),
                            step * width));
      }
    }
    EXPECT_EQ(engine.join(), own_part<std::int32_t>(file, "join/returned")[0]);
  });
}

void expect_fit(int passes) {
  const h5::Group file = horovod_file();
  const std::string results = fmt::format("fit/passes_{}/", passes);
  const std::int64_t steps = file.shape("fit/label")[1];
  const std::int64_t epochs = file.shape(results + "local_loss")[1];
  const auto device = test_device();
  Workload workload = small_workload(std::make_unique<ListedBatches>(*device, own_part<float>(file, "fit/x"),
                                                                     own_part<std::int32_t>(file, "fit/label")),
                                     steps / epochs, epochs);
  const Warmup warmup{0.001, world().size(), steps / epochs};
  workload.rate = [&](std::int64_t step) { return warmup.rate(step); };
  workload.averages_metrics = true;
  TrainingRecord record;
  Trainer trainer(world(), *device, workload, {.accumulation = {passes, true}}, record);
  Replica& replica = trainer.replica();

  // In Horovod's run each rank started from weights of its own, and the broadcast came after the first batch.
  const std::vector<float> initial = own_part<float>(file, "fit/initial_weight");
  device->write(replica.model().values(0), std::span(initial).first(12));
  device->write(replica.model().values(1), std::span(initial).last(4));
  Hooks hooks;
  hooks.on_step = [&](std::int64_t step) {
    if (step == 0) replica.broadcast(0);
    const std::size_t row = world().rank() * steps + step;
    EXPECT_TRUE(matches(file, results + "weight", weights_of(replica), row * initial.size()));
    EXPECT_TRUE(
        matches(file, results + "iterations", Values(1, replica.optimizers().parts()[0].optimizer->steps()), row));
  };
  hooks.on_epoch_end = [&](const EpochState& own, const EpochRecord& averaged) {
    const std::size_t row = world().rank() * epochs + own.epoch - 1;
    EXPECT_TRUE(matches(file, results + "local_loss", Values{own.loss}, row));
    EXPECT_TRUE(matches(file, results + "averaged_loss", Values{averaged.loss}, row));
  };
  trainer.run(hooks);
  EXPECT_EQ(record.epochs.size(), epochs);
  if (world().rank() != 0) return;
  EXPECT_EQ(record.steps(), steps);
  EXPECT_TRUE(matches(file, results + "rate", record.learning_rate));
}

TEST(Horovod, FitWithWarmupAndMetricAveraging) { expect_fit(1); }
TEST(Horovod, FitWithTwoBackwardPassesPerStep) { expect_fit(2); }

}  // namespace
}  // namespace gradgauge::testing
