#include "analysis/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace gradgauge {
namespace {

constexpr std::size_t most_series = 14;
constexpr std::size_t most_bars = 24;
constexpr std::size_t longest_file_name = 80;

bool fits_an_axis(double value) { return std::abs(value) < 1e100; }

bool has_drawn_point(const Series& series) {
  return std::any_of(series.points.begin(), series.points.end(),
                     [](const PlotPoint& point) { return point.is_drawn(); });
}

std::vector<Plot> split_bars(const Plot& plot) {
  std::vector<Plot> parts;
  for (std::size_t first = 0; first < plot.bars.size(); first += most_bars) {
    Plot& part = parts.emplace_back(plot);
    part.bars.assign(plot.bars.begin() + first, plot.bars.begin() + std::min(first + most_bars, plot.bars.size()));
    for (Series& series : part.series) {
      for (PlotPoint& point : series.points) point.x -= static_cast<double>(first);
      std::erase_if(series.points, [](const PlotPoint& point) { return point.x < 0 || point.x >= most_bars; });
    }
  }
  return parts;
}

std::vector<Plot> split_series(Plot plot) {
  std::vector<Series> all = std::move(plot.series);
  plot.series.clear();
  std::vector<Plot> parts{plot};
  std::size_t count = 0;
  for (Series& series : all) {
    if (!series.is_companion() && count++ == most_series * parts.size()) parts.push_back(plot);
    parts.back().series.push_back(std::move(series));
  }
  return parts;
}

std::string file_name(const std::string& text) {
  std::string name;
  for (const char letter : text) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      name += letter;
    } else if (letter >= 'A' && letter <= 'Z') {
      name += static_cast<char>(letter - 'A' + 'a');
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), longest_file_name));
  if (name.ends_with('-')) name.pop_back();
  return name;
}

}  // namespace

bool PlotPoint::has_place() const { return fits_an_axis(x); }

bool PlotPoint::is_drawn() const {
  return has_place() && y && fits_an_axis(y->median) && fits_an_axis(y->low) && fits_an_axis(y->high);
}

void Section::add(ReportTable table) {
  if (table.rows.empty()) return;
  for (std::size_t column = table.columns.size(); column-- > 0;) {
    if (std::any_of(table.rows.begin(), table.rows.end(), [&](const auto& row) { return !row.at(column).empty(); })) {
      continue;
    }
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
  blocks.emplace_back(std::move(table));
}

void Section::add(const std::string& name, Plot plot) {
  plot.name = name;
  if (!plot.heat.rows.empty()) {
    blocks.emplace_back(std::move(plot));
    return;
  }
  std::vector<Plot> parts = plot.bars.empty() ? split_series(std::move(plot)) : split_bars(plot);
  std::erase_if(parts,
                [](const Plot& part) { return std::none_of(part.series.begin(), part.series.end(), has_drawn_point); });
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts.size() > 1) parts[i].title += fmt::format(" ({} of {})", i + 1, parts.size());
    blocks.emplace_back(std::move(parts[i]));
  }
}

std::vector<const Plot*> Document::plots() const {
  std::vector<const Plot*> all;
  for (const Section& section : sections) {
    for (const Block& block : section.blocks) {
      if (const auto* plot = std::get_if<Plot>(&block)) all.push_back(plot);
    }
  }
  return all;
}

void Document::name_plots() {
  std::set<std::string> taken;
  for (Section& section : sections) {
    for (Block& block : section.blocks) {
      auto* plot = std::get_if<Plot>(&block);
      if (plot == nullptr) continue;
      const std::string stem = file_name(plot->name);
      plot->name = stem;
      for (int copy = 2; !taken.insert(plot->name).second; ++copy) plot->name = fmt::format("{}-{}", stem, copy);
    }
  }
}

}  // namespace gradgauge
