// Wide & Deep for click prediction. Its logit is the sum of a linear model's, which FTRL trains, and a deep network's
// on embeddings, which RMSprop trains at the rate of DeepSchedule.
#pragma once

#include <vector>

#include "core/click_features.hpp"
#include "kernels/click_math.hpp"
#include "models/network.hpp"

namespace gradgauge {

template <>
struct EnumNames<Combiner> {
  static constexpr std::string_view what = "combiner";
  static constexpr std::array<std::string_view, 2> names{"sum", "mean"};
};

struct WideDeepSettings {
  std::vector<IdFeature> features;  // in the order of the batch's ids
  std::vector<int> hidden;          // widths
  float dropout = 0.1F;
  Combiner combiner = Combiner::sum;  // of the deep part's lists; the wide part always sums
  FloatFormat precision = FloatFormat::f32;
};

// Positions in Network::groups.
inline constexpr std::size_t wide_group = 0;
inline constexpr std::size_t deep_group = 1;

WideDeepSettings wide_deep_preset(ClickPreset preset, bool multi_hot = false);

// Keras's tensors, in its order. It has no keras_config, since its lookups are no layers of Keras's own.
Network wide_deep(const WideDeepSettings& settings);

}  // namespace gradgauge
