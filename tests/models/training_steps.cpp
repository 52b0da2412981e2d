#include "tests/models/training_steps.hpp"

#include <cmath>
#include <stdexcept>

#include "tests/support/reference.hpp"

namespace gradgauge::testing {
namespace {

// Of `values`, or of their difference from `base`.
double norm_of(const std::vector<float>& values, const float* base = nullptr) {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = static_cast<double>(values[i]) - (base != nullptr ? base[i] : 0);
    sum += value * value;
  }
  return std::sqrt(sum);
}

template <class T>
std::vector<T> row_of(const h5::Group& file, const std::string& dataset, std::size_t row) {
  const auto values = file.read<T>(dataset);
  const std::int64_t width = std::ssize(values) / file.shape(dataset).at(0);
  const auto first = values.begin() + static_cast<std::int64_t>(row) * width;
  return {first, first + width};
}

void require_same_tensors(const h5::Group& file, const Network& network) {
  const auto names = file.read<std::string>("tensors/name");
  const auto ranks = file.read<std::int32_t>("tensors/rank");
  const auto trainable = file.read<std::int32_t>("tensors/trainable");
  if (names.size() != network.tensors.size()) throw std::runtime_error("the file has another number of tensors");
  for (std::size_t i = 0; i < names.size(); ++i) {
    Shape shape = row_of<std::int64_t>(file, "tensors/shape", i);
    shape.resize(ranks[i]);
    const NetworkTensor& tensor = network.tensors[i];
    if (tensor.spec != TensorSpec{names[i], shape} || tensor.trainable != (trainable[i] != 0)) {
      throw std::runtime_error(tensor.spec.name + to_string(tensor.spec.shape) + " stands where the file has " +
                               names[i] + to_string(shape));
    }
  }
}

}  // namespace

TrainingSteps::TrainingSteps(Device& device, h5::Group file, const Network& network, std::vector<IdFeature> features)
    : file_(std::move(file)),
      features_(std::move(features)),
      bound_(device, network, static_cast<int>(file_.shape("input/label").at(1))) {
  require_same_tensors(file_, network);
  const auto seeds = file_.read<std::uint64_t>("tensors/seed");
  const auto low = file_.read<double>("tensors/lo");
  const auto high = file_.read<double>("tensors/hi");
  const auto norms = file_.read<double>("tensors/initial_norm");
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    initial_.push_back(filled(network.tensors[i].spec.count(), seeds[i], low[i], high[i]));
    EXPECT_NEAR(norm_of(initial_[i]), norms[i], 1e-9 * norms[i]) << network.tensors[i].spec.name;
    device.write<float>(bound_.model().values(i), initial_[i]);
  }
}

std::vector<float> TrainingSteps::images(std::size_t step) const {
  return filled(element_count(row_of<std::int64_t>(file_, "input/shape", step)),
                file_.read<std::uint64_t>("input/seed").at(step));
}

std::vector<std::int32_t> TrainingSteps::labels(std::size_t step) const {
  return row_of<std::int32_t>(file_, "input/label", step);
}

void TrainingSteps::forward(std::size_t step, Mode mode) {
  const std::size_t batch = labels(step).size();
  std::vector<float> inputs = features_.empty() ? images(step) : std::vector<float>(batch * click_numbers.size());
  ASSERT_EQ(inputs.size(), batch * element_count(bound_.model().network().input_shape));
  if (!features_.empty()) {
    for (std::size_t number = 0; number < click_numbers.size(); ++number) {
      const auto column = row_of<float>(file_, "input/" + std::string(click_numbers[number]), step);
      for (std::size_t row = 0; row < batch; ++row) inputs[row * click_numbers.size() + number] = column[row];
    }
    std::vector<std::vector<std::int32_t>> blocks;
    blocks.reserve(features_.size());
    for (const IdFeature& feature : features_)
      blocks.push_back(row_of<std::int32_t>(file_, "input/" + feature.name, step));
    bound_.set_ids(features_, blocks);
  }
  bound_.forward(inputs, labels(step), mode);
}

void TrainingSteps::check_inference_logits() {
  forward(0, Mode::inference);
  EXPECT_TRUE(matches(file_, "inference_logits", bound_.logits()));
}

void TrainingSteps::check_steps(const std::function<void()>& update) {
  check_steps([this](std::size_t /*step*/) { bound_.backward(); }, update);
}

void TrainingSteps::check_steps(const std::function<void(std::size_t)>& backward, const std::function<void()>& update) {
  const auto steps = static_cast<std::size_t>(file_.shape("loss").at(0));
  ASSERT_GT(steps, 0U);
  for (std::size_t step = 0; step < steps; ++step) {
    SCOPED_TRACE("step " + std::to_string(step + 1));
    forward(step, Mode::training);
    const std::vector<float> logits = bound_.logits();
    EXPECT_TRUE(matches(file_, "logits", logits, step * logits.size()));
    EXPECT_TRUE(matches(file_, "loss", std::vector{bound_.metrics()[0]}, step));

    backward(step);
    check_tensors("grad", step, [&](std::size_t tensor) { return bound_.gradient(tensor); });

    update();
    std::vector<double> changes;
    check_tensors("weight", step, [&](std::size_t tensor) {
      std::vector<float> values = bound_.values(tensor);
      changes.push_back(norm_of(values, initial_[tensor].data()));
      return values;
    });
    EXPECT_TRUE(matches(file_, "delta_norm", changes, step * changes.size()));
  }
}

void TrainingSteps::check_tensors(const std::string& name, std::size_t step,
                                  const std::function<std::vector<float>(std::size_t)>& read) const {
  const auto positions = file_.read<std::uint64_t>("tensors/sample_index");
  const std::size_t each = positions.size() / initial_.size();
  std::vector<double> norms;
  std::vector<double> samples;
  for (std::size_t tensor = 0; tensor < initial_.size(); ++tensor) {
    const std::vector<float> values = read(tensor);
    norms.push_back(norm_of(values));
    for (std::size_t i = 0; i < each; ++i) samples.push_back(values.at(positions[tensor * each + i]));
  }
  EXPECT_TRUE(matches(file_, name + "_norm", norms, step * norms.size()));
  EXPECT_TRUE(matches(file_, name + "_sample", samples, step * samples.size()));
}

}  // namespace gradgauge::testing
