#include "collectives/plan.hpp"

#include <numeric>

#include "collectives/watchdog.hpp"
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

using Members = std::vector<std::vector<std::size_t>>;

Plan plan_of(const std::vector<TensorSpec>& tensors, const PlanOptions& options) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  return make_plan(tensors, order, options);
}

Members members(const Plan& plan) {
  Members all;
  for (const Bucket& bucket : plan.buckets) all.push_back(bucket.tensors);
  return all;
}

TEST(Plan, KeepsOneOpenBucketForEachType) {
  const Plan plan = plan_of({{"a", {3}, DType::f16}, {"b", {3}}, {"c", {3}}, {"d", {3}, DType::f16}}, {});
  EXPECT_EQ(members(plan), (Members{{1, 2}, {0, 3}}));  // the f32 bucket is full first
  EXPECT_EQ(plan.offset_of, (std::vector<std::size_t>{64, 0, 12, 70}));
}

TEST(Plan, ClosesABucketAtTheThreshold) {
  const std::vector<TensorSpec> tensors{{"a", {2}}, {"b", {2}}, {"c", {1}}, {"large", {100}}, {"d", {1}}};
  EXPECT_EQ(members(plan_of(tensors, {.threshold_bytes = 16})), (Members{{0, 1}, {2}, {3}, {4}}));
  EXPECT_EQ(plan_of(tensors, {.threshold_bytes = 0}).buckets.size(), 5U);
  EXPECT_EQ(plan_of(tensors, {.fusion = Fusion::off}).buckets.size(), 5U);
}

TEST(Plan, AlignsLargeTensorsOnly) {
  const Plan plan = plan_of({{"bias", {10}}, {"scalar", {}}, {"kernel", {256}}}, {});
  EXPECT_EQ(plan.offset_of, (std::vector<std::size_t>{0, 40, 64}));
  EXPECT_EQ(plan.buckets[0].count, 16U + 256U);
}

TEST(Plan, CountsPastTwoToThe31) {
  const Plan plan = plan_of({{"huge", {(1LL << 31) + 5}, DType::f16}, {"next", {1}}}, {});
  EXPECT_EQ(plan.buckets[0].count, (1ULL << 31) + 5);
  EXPECT_EQ(plan.offset_of[1], (1ULL << 32) + 64);
}

TEST(RankNames, AreShort) {
  EXPECT_EQ(name_ranks({2}), "rank 2");
  EXPECT_EQ(name_ranks({1, 2, 3, 7}), "ranks 1-3, 7");
  EXPECT_EQ(name_ranks({0, 1, 2}, {"a", "a", "b"}), "ranks 0-1 (a), 2 (b)");
  EXPECT_EQ(name_ranks({0, 2, 4, 6, 8, 10, 12, 14, 16, 18}), "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more");
}

}  // namespace
}  // namespace gradgauge::testing
