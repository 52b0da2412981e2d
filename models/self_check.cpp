#include "models/self_check.hpp"

#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/random.hpp"
#include "models/model.hpp"
#include "models/network_builder.hpp"
#include "models/optimizer.hpp"

namespace gradgauge {
namespace {

constexpr int batch = 5;
constexpr int classes = 7;
constexpr double tolerance = 1e-3;  // of the norm; rounding alone gives about a thousandth of that

// Every kind of layer that ResNet-50 and the MLP have. It is small, so that no input of a ReLU is within rounding of 0.
Network small_network() {
  NetworkBuilder builder("self-check", {13, 13, 3});
  auto x = builder.max_pool("pool", builder.normalize(builder.convolution("stem", builder.input(), 8, 7, 2)), 3, 2, 1);
  x = builder.bottleneck("second", builder.bottleneck("first", x, 3, 2), 3, 1);
  return builder.classify("logits", builder.dense("hidden", builder.mean_pool("mean", x), 11), classes);
}

struct Step final : GradientSink {
  explicit Step(Device& device) {
    const Network network = small_network();
    std::vector<std::size_t> offsets;
    std::size_t count = 0;
    for (const TensorSpec& gradient : network.gradients())
      offsets.push_back(std::exchange(count, count + gradient.count()));
    const auto arena = device.array<float>(count);
    Model model(device, network, batch);
    model.bind(arena.data(), offsets, count);
    model.initialize(1);

    std::vector<float> pixels(batch * element_count(network.input_shape));
    for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = RandomStream{}.uniform(i, -1, 1);
    const auto inputs = device.array<float>(pixels.size());
    const auto labels = device.array<std::int32_t>(batch);
    device.write<float>(inputs.data(), pixels);
    device.write<std::int32_t>(labels.data(), std::vector<std::int32_t>{6, 0, 3, 3, 1});

    Adam adam(device, count);
    model.forward({inputs.data(), labels.data(), batch}, Mode::training);
    model.backward(*this);
    adam.update(model.weights(), arena.data(), 0.01);
    loss = device.read(model.metrics(), 1);
    gradients = device.read(arena.data(), count);
    model.forward({inputs.data(), labels.data(), batch}, Mode::training);
    next_loss = device.read(model.metrics(), 1);
  }
  void ready(std::size_t /*index*/) override {}

  std::vector<float> loss;
  std::vector<float> gradients;
  std::vector<float> next_loss;
};

void compare(std::string_view what, const std::vector<float>& found, const std::vector<float>& expected) {
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    difference = std::hypot(difference, found[i] - expected[i]);
    norm = std::hypot(norm, expected[i]);
  }
  if (difference <= tolerance * norm) return;
  throw wrong_result("the self-check 'training step' failed: {} differs from the CPU's by {:.2g} of its size", what,
                     difference / norm);
}

}  // namespace

void self_check_training(Device& device) {
  const Step expected(*make_cpu_device(1));
  const Step found(device);
  compare("the loss", found.loss, expected.loss);
  compare("the gradient", found.gradients, expected.gradients);
  compare("the loss after the update", found.next_loss, expected.next_loss);
}

}  // namespace gradgauge
