// Checks a network against a file of training steps (see tests/reference/README.md).
#pragma once

#include <functional>
#include <vector>

#include "store/hdf5.hpp"
#include "tests/models/bound_model.hpp"

namespace gradgauge::testing {

class TrainingSteps {
 public:
  // Builds the model for the file's batch, checks its tensors' names, shapes and order, and fills them.
  // `features` are those of a Wide & Deep file.
  TrainingSteps(Device& device, h5::Group file, const Network& network, std::vector<IdFeature> features = {});

  BoundModel& bound() { return bound_; }

  // The file's inputs or labels of a step.
  std::vector<float> images(std::size_t step) const;
  std::vector<std::int32_t> labels(std::size_t step) const;

  void check_inference_logits();
  // Runs every step of the file. `update` applies the optimizer to the gradients in the arena.
  void check_steps(const std::function<void()>& update);
  // The same, where `backward` may leave the step's gradients in the arena in a way of its own.
  void check_steps(const std::function<void(std::size_t step)>& backward, const std::function<void()>& update);

 private:
  void forward(std::size_t step, Mode mode);
  // Against NAME_norm and NAME_sample.
  void check_tensors(const std::string& name, std::size_t step,
                     const std::function<std::vector<float>(std::size_t)>& read) const;

  h5::Group file_;
  std::vector<IdFeature> features_;
  BoundModel bound_;
  std::vector<std::vector<float>> initial_;  // by tensor
};

}  // namespace gradgauge::testing
