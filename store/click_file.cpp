#include "store/click_file.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "store/file_format.hpp"

namespace gradgauge {
namespace {

constexpr const char* training_group = "train";
constexpr const char* evaluation_group = "eval";
constexpr const char* label_column = "clicked";
constexpr const char* display_column = "display_id";
constexpr const char* score_column = "true_score";
constexpr std::int64_t most_rows = std::int64_t{1} << 36;  // a header may claim any number

class FileTable final : public ClickTable {
 public:
  FileTable(const Path& file, const h5::Group& root, const std::string& group, std::vector<IdFeature> features)
      : name_(fmt::format("{}: {}", file.string(), group)),
        group_(root.open(group)),
        features_(std::move(features)),
        has_displays_(group == evaluation_group),
        has_true_scores_(has_displays_ && group_.has(score_column)) {
    require_columns();
    const Shape labels = group_.shape(label_column);
    rows_ = labels.empty() ? 0 : labels.front();
    checked_slots(label_column, 1);
    if (rows_ < 1 || rows_ > most_rows)
      throw bad_input("{} has {} rows, and must have 1 to {}", name_, rows_, most_rows);
    group_.require_stored(label_column);  // any other column may be left unwritten, and is then zeros
    for (const std::string_view number : click_numbers) checked_slots(std::string(number), 1);
    for (const IdFeature& feature : features_) stored_slots_.push_back(checked_slots(feature.name, feature.slots));
    if (has_displays_) checked_slots(display_column, 1);
    if (has_true_scores_) checked_slots(score_column, 1);
  }

  std::string name() const override { return name_; }
  std::int64_t rows() const override { return rows_; }
  bool can_be_wrong() const override { return true; }

  void read(RowRange rows, ClickRows& to) const override {
    to.resize(features_, rows.count, has_displays_, has_true_scores_);
    for (std::size_t i = 0; i < click_numbers.size(); ++i)
      read_finite(std::string(click_numbers[i]), rows, to.numbers[i]);
    std::vector<double> stored;
    for (std::size_t i = 0; i < features_.size(); ++i)
      read_whole(features_[i], stored_slots_[i], rows, stored, to.ids[i]);
    read_whole({.name = label_column, .rows = 2}, 1, rows, stored, to.labels);
    if (has_displays_) to.display_ids = display_ids(rows);
    if (has_true_scores_) read_finite(score_column, rows, to.true_scores);
  }

  // HDF5 would clip or round some values into each other, and so join their displays.
  std::vector<std::int64_t> display_ids(RowRange rows) const override {
    const h5::NumberType type = group_.number_type(display_column);
    if (type.kind == h5::NumberType::unsigned_integer) return read_as_integers<std::uint64_t>(rows);
    if (type.kind == h5::NumberType::signed_integer) return read_as_integers<std::int64_t>(rows);
    std::vector<double> stored(rows.count);
    group_.read_rows<double>(display_column, rows.first, stored);
    const double limit = std::ldexp(1, std::min(type.digits, 53));
    for (std::size_t i = 0; i < stored.size(); ++i) {
      if (std::abs(stored[i]) < limit && stored[i] == std::trunc(stored[i])) continue;
      throw bad_value(display_column, rows.first + static_cast<std::int64_t>(i), stored[i],
                      fmt::format("a whole number, and below {} unless the column holds integers", limit));
    }
    return {stored.begin(), stored.end()};
  }

 private:
  void require_columns() const {
    std::vector<std::string> wanted(click_numbers.begin(), click_numbers.end());
    for (const IdFeature& feature : features_) wanted.push_back(feature.name);
    wanted.emplace_back(label_column);
    if (has_displays_) wanted.emplace_back(display_column);
    std::string missing;
    for (const std::string& column : wanted) {
      if (!group_.has(column)) missing += (missing.empty() ? "" : ", ") + column;
    }
    if (!missing.empty()) throw bad_input("{} lacks these columns: {}", name_, missing);
  }

  // The values in each of the column's rows.
  int checked_slots(const std::string& column, int most) const {
    group_.number_type(column);
    const Shape shape = group_.shape(column);
    const std::int64_t slots = shape.size() == 2 ? shape[1] : 1;
    if (shape.empty() || shape.size() > 2 || slots < 1 || slots > most) {
      throw bad_input("{}/{} has the shape {}, and must hold {} in each row", name_, column, to_string(shape),
                      most == 1 ? "one value" : fmt::format("1 to {} ids", most));
    }
    if (shape[0] != rows_) {
      throw bad_input("{}/{} has {} rows, and {} has {}", name_, column, shape[0], label_column, rows_);
    }
    return static_cast<int>(slots);
  }

  Error bad_value(const std::string& column, std::int64_t row, double value, const std::string& wanted) const {
    return bad_input("{}/{} is {} in row {} (from 0), and must be {}", name_, column, value, row, wanted);
  }

  void read_finite(const std::string& column, RowRange rows, std::vector<float>& to) const {
    group_.read_rows<float>(column, rows.first, to);
    const auto bad = std::find_if(to.begin(), to.end(), [](float value) { return !std::isfinite(value); });
    if (bad == to.end()) return;
    const std::int64_t row = rows.first + (bad - to.begin());
    double stored = 0;
    group_.read_rows<double>(column, row, {&stored, 1});
    throw bad_value(column, row, stored, "a finite number within the range of float32");
  }

  // Through doubles, which show any stored value as it is or as far out of range.
  void read_whole(const IdFeature& column, std::size_t stored_slots, RowRange rows, std::vector<double>& stored,
                  std::vector<std::int32_t>& to) const {
    stored.resize(rows.count * stored_slots);
    group_.read_rows<double>(column.name, rows.first, stored);
    const int lowest = column.slots > 1 ? -1 : 0;
    std::fill(to.begin(), to.end(), -1);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      for (std::size_t slot = 0; slot < stored_slots; ++slot) {
        const double value = stored[row * stored_slots + slot];
        if (!(value >= lowest && value < column.rows) || static_cast<std::int32_t>(value) != value) {
          throw bad_value(column.name, rows.first + row, value,
                          column.name == label_column
                              ? "0 or 1"
                              : fmt::format("a whole number from {} to {}, since this model's table has {} rows",
                                            lowest, column.rows - 1, column.rows));
        }
        to[row * column.slots + slot] = static_cast<std::int32_t>(value);
      }
    }
  }

  template <class Stored>
  std::vector<std::int64_t> read_as_integers(RowRange rows) const {
    std::vector<Stored> stored(rows.count);
    group_.read_rows<Stored>(display_column, rows.first, stored);
    return {stored.begin(), stored.end()};
  }

  std::string name_;
  h5::Group group_;
  std::vector<IdFeature> features_;
  bool has_displays_;
  bool has_true_scores_;
  std::int64_t rows_ = 0;
  std::vector<int> stored_slots_;  // by feature
};

void write_table(const h5::Group& group, const ClickTable& table, const std::vector<IdFeature>& features) {
  ClickRows rows;
  for (const RowRange chunk : chunks_of({0, table.rows()})) {
    table.read(chunk, rows);
    const auto write = [&]<class T>(const std::string& column, const std::vector<T>& values, int slots = 1) {
      if (values.empty()) return;
      if (chunk.first == 0)
        group.create_dataset<T>(column, slots > 1 ? Shape{table.rows(), slots} : Shape{table.rows()});
      group.write_rows<T>(column, chunk.first, values);
    };
    for (std::size_t i = 0; i < click_numbers.size(); ++i) write(std::string(click_numbers[i]), rows.numbers[i]);
    for (std::size_t i = 0; i < features.size(); ++i) write(features[i].name, rows.ids[i], features[i].slots);
    write(label_column, std::vector<std::uint8_t>(rows.labels.begin(), rows.labels.end()));
    write(display_column, rows.display_ids);
    write(score_column, rows.true_scores);
  }
}

}  // namespace

ClickTables open_click_file(const Path& file, const std::vector<IdFeature>& features) {
  const h5::Group root = h5::open_file(file);
  require_format(root, click_format);
  if (!root.has(training_group))
    throw bad_input("{} has no group '{}' with the training rows", file.string(), training_group);
  const auto table = [&](const char* group) { return std::make_shared<FileTable>(file, root, group, features); };
  return {features, table(training_group), root.has(evaluation_group) ? table(evaluation_group) : nullptr,
          root.has_attribute("synthetic") && root.attribute<std::int64_t>("synthetic") != 0};
}

std::size_t click_file_bytes(const ClickTables& tables) {
  const std::size_t row = (click_numbers.size() + slot_count(tables.features)) * sizeof(float) + sizeof(std::uint8_t);
  const std::size_t evaluation_row = row + sizeof(std::int64_t) + sizeof(float);
  return tables.training->rows() * row + (tables.evaluation ? tables.evaluation->rows() * evaluation_row : 0);
}

void write_click_file(const Path& file, const ClickTables& tables) {
  h5::write_file(file, [&](const h5::Group& root) {
    write_format(root, click_format);
    root.set_attribute("synthetic", std::int64_t{tables.synthetic ? 1 : 0});
    write_table(root.create(training_group), *tables.training, tables.features);
    if (tables.evaluation) write_table(root.create(evaluation_group), *tables.evaluation, tables.features);
  });
}

}  // namespace gradgauge
