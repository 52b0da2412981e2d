#include "models/optimizer.hpp"

#include <cmath>

#include "kernels/math.hpp"

namespace gradgauge {

Adam::Adam(Device& device, std::size_t count)
    : math_(device.math()), m_(device.array<float>(count)), v_(device.array<float>(count)) {}

void Adam::apply(float* weights, const float* gradients, double rate) {
  constexpr double beta_1 = 0.9;
  constexpr double beta_2 = 0.999;
  const auto t = static_cast<double>(steps());
  const double correction = std::sqrt(1 - std::pow(beta_2, t)) / (1 - std::pow(beta_1, t));
  const AdamStep step{.step_size = static_cast<float>(rate * correction),
                      .m_rate = static_cast<float>(1 - beta_1),
                      .v_rate = static_cast<float>(1 - beta_2),
                      .epsilon = 1e-7F};
  math_.adam(step, gradients, weights, m_.data(), v_.data(), m_.size());
}

}  // namespace gradgauge
