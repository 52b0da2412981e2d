#include "kernels/click_math.hpp"

#include <numeric>

namespace gradgauge {

// A counting sort. Id i is counted at i + 2, so that the running sums leave its first place at i + 1.
void sort_ids(std::span<const std::int32_t> ids, int table_rows, std::int32_t* order,
              std::vector<std::int32_t>& counts) {
  counts.assign(static_cast<std::size_t>(table_rows) + 2, 0);
  for (const std::int32_t id : ids) ++counts[id + 2];
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  for (std::size_t i = 0; i < ids.size(); ++i) order[counts[ids[i] + 1]++] = static_cast<std::int32_t>(i);
}

}  // namespace gradgauge
