#include "models/initializer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace gradgauge {
namespace {

// The standard normal between −2 and 2, drawn through its quantile function. Straight lines between 4097 of its
// points are within 5e-6 of it, and draw the 85 million values of Wide & Deep's tables in a fraction of a second.
class TruncatedNormal {
 public:
  TruncatedNormal() {
    const double mass = std::erf(std::numbers::sqrt2);
    double x = -2;
    for (int point = 0; point <= intervals; ++point) {
      const double wanted = mass * (2.0 * point / intervals - 1);
      for (int newton = 0; newton < 3; ++newton) {
        const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * std::exp(-x * x / 2);
        x -= (std::erf(x / std::numbers::sqrt2) - wanted) / slope;
      }
      quantiles_[point] = static_cast<float>(x);
    }
  }

  float at(float unit) const {
    const float place = unit * intervals;
    const auto point = static_cast<int>(place);
    return quantiles_[point] + (place - static_cast<float>(point)) * (quantiles_[point + 1] - quantiles_[point]);
  }

 private:
  static constexpr int intervals = 4096;
  std::array<float, intervals + 1> quantiles_{};
};

double glorot_limit(const Shape& shape) {  // [..., in, out]
  const auto count = static_cast<double>(element_count(shape));
  return std::sqrt(6 / (count / static_cast<double>(shape.back()) + count / static_cast<double>(shape.rbegin()[1])));
}

}  // namespace

void draw_initial_values(const NetworkTensor& tensor, RandomStream random, std::size_t first, std::span<float> values) {
  if (tensor.initializer == Initializer::glorot_uniform) {
    const double limit = glorot_limit(tensor.spec.shape);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = random.uniform(first + i, -limit, limit);
  } else if (tensor.initializer == Initializer::truncated_normal) {
    static const TruncatedNormal normal;
    const auto deviation = static_cast<float>(tensor.deviation);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = deviation * normal.at(random.unit(first + i));
  } else {
    std::fill(values.begin(), values.end(), tensor.initializer == Initializer::ones ? 1.0F : 0.0F);
  }
}

}  // namespace gradgauge
