#include "kernels/cpu/cpu_math.hpp"

#include <hwy/highway.h>

namespace gradgauge {
namespace {

class CpuMath final : public Math {
 public:
  void axpby(float a, const float* x, float b, float* y, std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) y[i] = a * x[i] + b * y[i];
  }
};

}  // namespace

std::unique_ptr<Math> make_cpu_math(int /*threads*/) { return std::make_unique<CpuMath>(); }

std::string cpu_math_libraries() { return "Highway " + std::to_string(HWY_MAJOR); }

}  // namespace gradgauge
