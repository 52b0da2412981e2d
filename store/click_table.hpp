// Rows of click data, wherever they come from.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/click_features.hpp"

namespace gradgauge {

// Tables are read, written and shuffled in chunks that start at multiples of this.
inline constexpr std::int64_t click_chunk_rows = 32768;

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
  bool operator==(const RowRange&) const = default;
};

// `rows`, cut at the chunks' boundaries.
std::vector<RowRange> chunks_of(RowRange rows);

// Some rows, by column.
struct ClickRows {
  std::array<std::vector<float>, click_numbers.size()> numbers;
  std::vector<std::vector<std::int32_t>> ids;  // by feature, [rows, slots]
  std::vector<std::int32_t> labels;
  std::vector<std::int64_t> display_ids;  // empty in a training table
  std::vector<float> true_scores;         // empty unless a generator made this evaluation table

  void resize(std::span<const IdFeature> features, std::size_t rows, bool has_displays, bool has_true_scores);
  bool operator==(const ClickRows&) const = default;
};

// Any thread may call these at any time.
class ClickTable {
 public:
  virtual ~ClickTable() = default;
  virtual std::string name() const = 0;  // for messages
  virtual std::int64_t rows() const = 0;
  virtual bool can_be_wrong() const = 0;  // a file can; a generator needs no checks
  // What it gives is fit for the model: finite numbers, ids within their tables, labels of 0 or 1. Otherwise it throws.
  virtual void read(RowRange rows, ClickRows& to) const = 0;
  virtual std::vector<std::int64_t> display_ids(RowRange rows) const = 0;  // of an evaluation table
};

}  // namespace gradgauge
