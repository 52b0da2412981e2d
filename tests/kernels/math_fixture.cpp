#include "tests/kernels/math_fixture.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/random.hpp"
#include "tests/support/test_device.hpp"

namespace gradgauge::testing {
namespace {

// Signalling NaNs, so that even adding to one changes its bits.
std::vector<float> guards(std::size_t count) { return std::vector(count, std::numeric_limits<float>::signaling_NaN()); }

}  // namespace

Guarded::Guarded(Device& device, const std::vector<float>& values, std::size_t guard)
    : device_(device), guard_(guard), array_(device.array<float>(values.size() + 2 * guard)) {
  device.write<float>(array_.data(), guards(array_.size()));
  if (!values.empty()) device.write<float>(data(), values);
}

Guarded::~Guarded() {
  for (const std::size_t first : {std::size_t{0}, array_.size() - guard_}) {
    const std::vector<float> found = device_.read(array_.data() + first, guard_);
    EXPECT_EQ(std::memcmp(found.data(), guards(guard_).data(), guard_ * sizeof(float)), 0)
        << "written " << (first == 0 ? "before" : "past") << " an array";
  }
}

MathTest::MathTest() : device(test_device()), math(device->math()) {}

std::vector<float> MathTest::random(std::size_t count, double low, double high) {
  const RandomStream stream = RandomStream{1}.fork(draws_++);
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = stream.uniform(i, low, high);
  return values;
}

Guarded MathTest::output(std::size_t count) { return input(guards(count)); }

Guarded MathTest::scratch(std::size_t count) { return {*device, guards(count), 256 / sizeof(float)}; }

::testing::AssertionResult close_to(const Guarded& values, const std::vector<double>& expected, double tolerance) {
  const std::vector<float> found = values.read();
  if (found.size() != expected.size()) return ::testing::AssertionFailure() << "the sizes differ";
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!(std::abs(found[i] - expected[i]) <= tolerance * largest)) {
      return ::testing::AssertionFailure()
             << "element " << i << " is " << found[i] << ", not " << expected[i] << " ± " << tolerance * largest;
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace gradgauge::testing
