#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "kernels/device.hpp"
#include "kernels/math.hpp"

namespace gradgauge::testing {

// Floats on a device, between NaN guards: reading past either end spoils a result, and writing there fails the test.
class Guarded {
 public:
  Guarded(Device& device, const std::vector<float>& values, std::size_t guard);
  Guarded(const Guarded&) = delete;
  ~Guarded();

  float* data() const { return array_.data() + guard_; }
  std::vector<float> read() const { return device_.read(data(), array_.size() - 2 * guard_); }

 private:
  Device& device_;
  std::size_t guard_;
  Array<float> array_;
};

class MathTest : public ::testing::Test {
 protected:
  MathTest();

  std::vector<float> random(std::size_t count, double low = -1, double high = 1);
  // These two have no more than a float's alignment. An output starts as NaN.
  Guarded input(const std::vector<float>& values) { return {*device, values, 17}; }
  Guarded output(std::size_t count);
  Guarded scratch(std::size_t count);

  std::unique_ptr<Device> device;
  Math& math;

 private:
  std::uint64_t draws_ = 0;
};

// Each value is within tolerance·(the largest expected magnitude). A NaN fails.
::testing::AssertionResult close_to(const Guarded& values, const std::vector<double>& expected,
                                    double tolerance = 2e-6);

}  // namespace gradgauge::testing
