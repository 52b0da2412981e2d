#include "store/click_table.hpp"

#include <algorithm>

namespace gradgauge {

std::vector<RowRange> chunks_of(RowRange rows) {
  std::vector<RowRange> chunks;
  for (std::int64_t first = rows.first; first < rows.end(); first = chunks.back().end()) {
    chunks.push_back({first, std::min(click_chunk_rows - first % click_chunk_rows, rows.end() - first)});
  }
  return chunks;
}

void ClickRows::resize(std::span<const IdFeature> features, std::size_t rows, bool has_displays, bool has_true_scores) {
  for (std::vector<float>& column : numbers) column.resize(rows);
  ids.resize(features.size());
  for (std::size_t i = 0; i < features.size(); ++i) ids[i].resize(rows * features[i].slots);
  labels.resize(rows);
  display_ids.resize(has_displays ? rows : 0);
  true_scores.resize(has_true_scores ? rows : 0);
}

}  // namespace gradgauge
