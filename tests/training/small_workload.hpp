// One softmax layer, 3 to 4, on batches of 4 that a test lists.
#pragma once

#include "core/random.hpp"
#include "tests/support/mpi_test.hpp"
#include "tests/support/support.hpp"
#include "tests/support/test_device.hpp"
#include "training/trainer.hpp"

namespace gradgauge::testing {

class ListedBatches final : public BatchSource {
 public:
  static constexpr int size = 4;
  static constexpr int features = 3;

  // With `epoch_steps`, the list starts again at each multiple of that.
  ListedBatches(Device& device, std::span<const float> inputs, std::span<const std::int32_t> labels,
                std::int64_t epoch_steps = 0)
      : inputs_(device.array<float>(inputs.size())),
        labels_(device.array<std::int32_t>(labels.size())),
        epoch_steps_(epoch_steps) {
    device.write(inputs_.data(), inputs);
    device.write(labels_.data(), labels);
  }

  const DataInfo& info() const override { return info_; }
  void seek(std::int64_t step) override { next_ = epoch_steps_ > 0 ? step % epoch_steps_ : step; }
  std::optional<Batch> next() override {
    if (next_ * size >= labels_.size()) return std::nullopt;
    const std::size_t first = size * next_++;
    return Batch{inputs_.data() + first * features, labels_.data() + first, size};
  }

 private:
  DataInfo info_{"listed", "0"};
  Array<float> inputs_;
  Array<std::int32_t> labels_;
  std::int64_t epoch_steps_;
  std::size_t next_ = 0;
};

inline std::unique_ptr<BatchSource> random_batches(Device& device, int count, int rank, std::int64_t epoch_steps = 0) {
  const RandomStream stream = RandomStream{}.fork(rank);
  std::vector<std::int32_t> labels(static_cast<std::size_t>(count) * ListedBatches::size);
  std::vector<float> inputs(labels.size() * ListedBatches::features);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = stream.uniform(i, -1, 1);
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<std::int32_t>(stream.below(i, 4));
  return std::make_unique<ListedBatches>(device, inputs, labels, epoch_steps);
}

inline Workload small_workload(std::unique_ptr<BatchSource> data, std::int64_t steps_per_epoch, std::int64_t epochs) {
  Workload workload{.name = "small", .network = dense_network({3}, {4}), .batch = ListedBatches::size};
  workload.steps_per_epoch = steps_per_epoch;
  workload.epochs = epochs;
  workload.rate = [](std::int64_t /*step*/) { return 0.01; };
  workload.training_data = std::move(data);
  return workload;
}

// The kernel, then the biases.
inline std::vector<float> weights_of(const Replica& replica) {
  std::vector<float> weights = replica.device().read(replica.model().values(0), 12);
  for (const float bias : replica.device().read(replica.model().values(1), 4)) weights.push_back(bias);
  return weights;
}

struct Hooks final : TrainingObserver {
  std::function<void(const EpochState&)> on_epoch = [](const EpochState&) {};
  std::function<void(std::int64_t)> on_step = [](std::int64_t) {};
  std::function<void(const EpochState&, const EpochRecord&)> on_epoch_end = [](const EpochState&, const EpochRecord&) {
  };

  void epoch_began(const EpochState& state) override { on_epoch(state); }
  void step_queued(std::int64_t step) override { on_step(step); }
  void epoch_ended(const EpochState& state, const EpochRecord& result) override { on_epoch_end(state, result); }
};

}  // namespace gradgauge::testing
