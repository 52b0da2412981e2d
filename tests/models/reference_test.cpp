// The networks, Adam and the warm-up against values from TensorFlow and Horovod.
#include "tests/support/reference.hpp"
#include "models/optimizer.hpp"
#include "models/schedule.hpp"
#include "tests/models/training_steps.hpp"
#include "tests/support/test_device.hpp"

namespace gradgauge::testing {
namespace {

constexpr double adam_rate = 0.001;

void check_steps_with_adam(Device& device, TrainingSteps& steps) {
  const Model& model = steps.bound().model();
  Adam adam(device, model.weight_count());
  steps.check_steps([&] { adam.update(model.weights(), steps.bound().arena(), adam_rate); });
}

TEST(Reference, MnistMlp) {
  const auto device = test_device();
  TrainingSteps steps(*device, reference_file("mnist_mlp.h5"), mnist_mlp());
  check_steps_with_adam(*device, steps);
}

TEST(Reference, Resnet50) {
  const auto device = test_device();
  const h5::Group file = reference_file("resnet50.h5");
  const Network network =
      resnet50(file.read<std::int32_t>("input/shape").at(1), static_cast<int>(file.shape("logits").back()));
  TrainingSteps steps(*device, file, network);
  steps.check_inference_logits();
  check_steps_with_adam(*device, steps);
}

TEST(Reference, Adam) {
  const auto device = test_device();
  const h5::Group file = reference_file("optimizers.h5");
  const auto initial = file.read<float>("initial_weight");
  const auto all_gradients = file.read<float>("gradient");
  const auto weights = device->array<float>(initial.size());
  const auto gradients = device->array<float>(all_gradients.size());
  device->write<float>(weights.data(), initial);
  device->write<float>(gradients.data(), all_gradients);
  Adam adam(*device, initial.size());
  for (std::size_t first = 0; first < all_gradients.size(); first += initial.size()) {
    adam.update(weights.data(), gradients.data() + first, adam_rate);
    EXPECT_TRUE(matches(file, "adam", device->read(weights.data(), initial.size()), first));
  }
  EXPECT_EQ(adam.steps(), file.shape("adam").at(0));
}

TEST(Reference, Warmup) {
  const h5::Group file = reference_file("schedules.h5");
  for (const int ranks : {1, 2, 8}) {
    const Warmup warmup{.ranks = ranks, .steps_per_epoch = file.read<std::int64_t>("warmup/steps_per_epoch").at(0)};
    const std::string dataset = "warmup/ranks_" + std::to_string(ranks);
    std::vector<double> rates(element_count(file.shape(dataset)));
    for (std::size_t step = 0; step < rates.size(); ++step) rates[step] = warmup.rate(static_cast<std::int64_t>(step));
    EXPECT_TRUE(matches(file, dataset, rates));
  }
}

}  // namespace
}  // namespace gradgauge::testing
