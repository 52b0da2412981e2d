// What only a CPU device promises.
#include <algorithm>
#include <limits>
#include <numeric>

#include "tests/kernels/math_fixture.hpp"
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

TEST_F(MathTest, FlushesDenormalsOnEveryThreadButNotForTheCaller) {
  constexpr std::size_t count = 50000;
  const Guarded x = input(std::vector(count, std::numeric_limits<float>::min()));
  const Guarded y = output(count);
  math.axpby(0.5F, x.data(), 0, y.data(), count);
#if defined(__x86_64__) || defined(__aarch64__)
  EXPECT_TRUE(close_to(y, std::vector<double>(count), 0));
#endif
  const volatile float least = std::numeric_limits<float>::min();
  EXPECT_GT(least / 2, 0);
}

TEST(CpuDevice, NamesItsLibraries) { EXPECT_TRUE(mentions(make_cpu_device(1)->info().libraries, {"; Highway 1."})); }

TEST(CpuDevice, DownloadsLargeBlocksAtAnyAlignment) {
  constexpr std::size_t count = 300'003;
  std::vector<float> from(count + 1);
  std::iota(from.begin(), from.end(), 1.0F);
  for (const std::size_t offset : {0, 1, 7, 16}) {
    std::vector<float> to(count + 17);
    std::vector<float> expected = to;
    std::copy_n(from.begin() + 1, count, expected.begin() + offset);
    make_cpu_device(1)->download(&to[offset], &from[1], count * sizeof(float), Stream::compute);
    EXPECT_TRUE(to == expected) << offset;
  }
}

TEST(CpuDevice, RefusesZeroThreads) {
  EXPECT_TRUE(fails_with([] { make_cpu_device(0); }, {"threads", "at least 1"}));
}

}  // namespace
}  // namespace gradgauge::testing
