#include "core/names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace gradgauge {
namespace {

// Levenshtein distance.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view text, std::span<const std::string_view> names) {
  std::size_t fewest = std::max<std::size_t>(2, text.size() / 3) + 1;
  std::string_view nearest;
  for (const std::string_view name : names) {
    if (text.size() >= name.size() + fewest) continue;  // it may be megabytes
    const std::size_t edits = edits_between(text, name);
    if (edits < fewest) {
      fewest = edits;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : fmt::format(" Did you mean '{}'?", nearest);
}

std::size_t index_of_name(std::string_view text, std::span<const std::string_view> names, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    throw bad_input("unknown {} '{:.200}': choose from {}.{}", what, text, fmt::join(names, ", "),
                    suggestion(text, names));
  }
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace gradgauge
