// Optimizers make one pass over a stretch of the weight arena, with gradients and slots laid out like it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/device.hpp"

namespace gradgauge {

class Optimizer {
 public:
  struct Slot {
    std::string_view name;  // Keras's, such as "m"
    float* values;          // device memory; a tensor's part starts at Model::offset
  };

  virtual ~Optimizer() = default;
  virtual std::string_view name() const = 0;
  virtual std::vector<Slot> slots() const = 0;

  // Counts a step, and queues its update on the compute stream.
  void update(float* weights, const float* gradients, double rate) {
    ++steps_;
    apply(weights, gradients, rate);
  }
  // Counts a step that leaves the weights alone, as Keras does while gradients are being accumulated.
  void skip() { ++steps_; }

  std::int64_t steps() const { return steps_; }  // Adam's t
  void set_steps(std::int64_t steps) { steps_ = steps; }

 private:
  virtual void apply(float* weights, const float* gradients, double rate) = 0;

  std::int64_t steps_ = 0;
};

// Keras's form, whose epsilon joins the root of v before the bias correction.
class Adam final : public Optimizer {
 public:
  static constexpr int slot_count = 2;

  Adam(Device& device, std::size_t count);
  std::string_view name() const override { return "Adam"; }
  std::vector<Slot> slots() const override { return {{"m", m_.data()}, {"v", v_.data()}}; }

 private:
  void apply(float* weights, const float* gradients, double rate) override;

  Math& math_;
  Array<float> m_;
  Array<float> v_;
};

}  // namespace gradgauge
