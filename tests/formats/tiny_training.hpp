// The training that wrote v1/checkpoint-1.h5: Wide & Deep with one feature of two ids, in mixed precision.
#pragma once

#include <array>

#include "models/wide_deep.hpp"
#include "training/trainer.hpp"

namespace gradgauge::testing {

// For a CPU, which reads a batch where it lies.
class TwoClicks final : public BatchSource {
 public:
  TwoClicks() {
    for (std::size_t i = 0; i < numbers_.size(); ++i) numbers_[i] = static_cast<float>(i) / 32;
  }
  const DataInfo& info() const override { return info_; }
  void seek(std::int64_t /*step*/) override {}
  std::optional<Batch> next() override { return Batch{numbers_.data(), ids_.data(), 2, ids_.data()}; }

 private:
  DataInfo info_{"two clicks", "0123456789abcdef"};
  std::array<float, 2 * click_numbers.size()> numbers_{};
  std::array<std::int32_t, 2> ids_{0, 1};  // and labels
};

inline Workload tiny_workload(std::int64_t epochs) {
  return {
      .name = "wide-deep",
      .network = wide_deep({.features = {{"ad_id", 2, 1}}, .hidden = {2}, .dropout = 0, .precision = FloatFormat::f16}),
      .settings = {{"amp", "on"}},
      .batch = 2,
      .steps_per_epoch = 3,
      .epochs = epochs,
      .rate = [](std::int64_t /*step*/) { return 0.01; },
      .training_data = std::make_unique<TwoClicks>(),
      .keeps_only_newest_checkpoint = true};
}

}  // namespace gradgauge::testing
