// A report as content without form. Its strings are anyone's text: each renderer makes them safe for its own output.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/heat_map.hpp"
#include "analysis/summary.hpp"

namespace gradgauge {

struct Note {
  std::string text;
  bool is_warning = false;
};

struct Heading {
  std::string text;
};

// To be copied into a shell, so never wrapped.
struct CodeLine {
  std::string text;
};

struct Column {
  enum class Kind { text, number, marks };
  std::string title;
  Kind kind = Kind::number;
};

inline constexpr auto text_column = Column::Kind::text;

struct ReportTable {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;  // an empty cell is a figure that does not exist
  bool folded = false;                         // a page shows only its title at first
};

enum class Scale {
  linear,   // a y axis starts at 0
  fitted,   // linear, over just the values
  log,      // base 10
  seconds,  // base 10, with ticks in µs, ms and s
  bytes,    // base 2, with ticks in KiB and MiB; 0 has a place left of the smallest size
  ranks,    // linear, with ticks at the points
  log_ranks,
};

struct Axis {
  std::string title;
  Scale scale = Scale::linear;
};

struct PlotPoint {
  double x = 0;
  std::optional<Estimate> y;  // none for a wrong result, which the plot names
  Marks marks;

  // Not for NaN, nor for numbers so large that an axis around them would overflow.
  bool has_place() const;  // along x
  bool is_drawn() const;
};

struct Series {
  // `ideal` and `evaluation` go with the series before them: they take its colour, and share one entry of the legend.
  enum class Style { measured, predicted, curve, events, ideal, evaluation };
  std::string label;
  std::vector<PlotPoint> points;
  Style style = Style::measured;
  std::optional<std::size_t> colour;  // of bars, in the palette; by default the series' own index

  bool is_companion() const { return style == Style::ideal || style == Style::evaluation; }
};

// With `bars`, it is a horizontal bar chart: a point's x is the index of its bar, and the series are stacked.
// With `heat`, it is that map, and has no series.
struct Plot {
  std::string title;
  std::string subtitle;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::vector<std::string> bars;
  std::string name;  // of its files: safe, and unique in the document
  HeatMap heat;
  Marks marks;  // of a heat map
  bool bar_totals = true;
  std::string footnote;  // in place of the usual one on error bars
};

struct ImageStrip {
  std::string title;
  SampleImages images;
};

using Block = std::variant<Note, ReportTable, Plot, ImageStrip, Heading, CodeLine>;

struct Section {
  std::string title;
  std::vector<Block> blocks;

  void note(std::string text) { blocks.emplace_back(Note{std::move(text)}); }
  void warn(std::string text) { blocks.emplace_back(Note{std::move(text), true}); }
  // Leaves out a table without rows, and columns that are all empty.
  void add(ReportTable table);
  // Leaves out a plot without a point to draw, and splits one that is too crowded to read.
  void add(const std::string& name, Plot plot);
};

struct Document {
  std::string title;
  std::vector<Section> sections;  // the answers, a summary of about one screen, and then the details

  std::vector<const Plot*> plots() const;
  void name_plots();  // turns the names given to Section::add into file names
};

}  // namespace gradgauge
