// The picture is laid out here, in pixels from its top left corner: headings, the frame, the legend, a footnote.
// gnuplot only guesses the width of text, and would let a long legend cover the data.
#include "analysis/plot_script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/plot_axes.hpp"
#include "analysis/plot_text.hpp"
#include "analysis/wording.hpp"

namespace gradgauge {
namespace {

using Style = Series::Style;

constexpr double plot_width = 720;
constexpr double edge = 14;
constexpr double line_height = 18;
constexpr double letter_width = 7.2;  // a generous mean, at the plain size
constexpr int plain_size = 13;
constexpr int title_size = 17;
constexpr double frame_height = 310;  // of a plot that has no bars
constexpr double png_scale = 2.5;
constexpr double bar_label_width = 320;

// Okabe and Ito's colours, which stay apart in all common kinds of colour blindness. For more series, viridis.
constexpr std::array<std::string_view, 8> palette{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                  "#d55e00", "#56b4e9", "#333333", "#999999"};
constexpr std::array<std::string_view, 14> ramp{"#440154", "#481a6c", "#472f7d", "#414487", "#39568c",
                                                "#31688e", "#2a788e", "#23888e", "#1f988b", "#22a884",
                                                "#35b779", "#54c568", "#7ad151", "#a5db36"};
// gnuplot's point types, the same in both terminals: filled and open circle, square, triangles and diamond.
constexpr std::array<int, 5> filled_points{7, 5, 9, 13, 11};
constexpr std::array<int, 5> open_points{6, 4, 12, 8, 10};
constexpr std::string_view ink = "#1c2128";
constexpr std::string_view grey = "#57606a";
constexpr std::string_view alert = "#a84300";

// Narrows `shared` to the marks that all points of `series` have.
void keep_shared_marks(std::optional<Marks>& shared, const Series& series) {
  if (series.is_companion()) return;
  for (const PlotPoint& point : series.points) {
    Marks kept = shared.value_or(point.marks);
    std::erase_if(kept, [&](const std::string& mark) { return !point.marks.contains(mark); });
    shared = kept;
  }
}

Marks except(Marks marks, const Marks& known) {
  std::erase_if(marks, [&](const std::string& mark) { return known.contains(mark); });
  return marks;
}

// A plot may be shown without its report, so it says what its error bars are.
std::string intervals_note(const Plot& plot) {
  Estimate least{.confidence = 2};
  for (const Series& series : plot.series) {
    for (const PlotPoint& point : series.points) {
      if (point.y && point.y->has_interval() && point.y->confidence < least.confidence) least = *point.y;
    }
  }
  if (!least.has_interval()) return "";
  if (least.confidence < 0.5)
    return "From medians. Error bars span the samples, which are too few for a confidence level.";
  return fmt::format("From medians. Error bars are confidence intervals of {} or more.", confidence_level(least));
}

class Script {
 public:
  Script(const Plot& plot, ImageFormat format) : plot_(plot), format_(format) {
    std::optional<Marks> shared;
    for (const Series& series : plot.series) keep_shared_marks(shared, series);
    shared_marks_ = shared.value_or(plot.marks);
    add_paragraph(plot.title, title_size, ink);
    add_paragraph(plot.subtitle, plain_size, grey);
    if (!shared_marks_.empty()) add_paragraph("Marked: " + listed(shared_marks_), plain_size, alert);
    cursor_ += 10;
    if (plot.heat.rows.empty()) {
      plot.bars.empty() ? add_lines() : add_bars();
    } else {
      add_heat_map();
    }
    add_legend();
    add_paragraph(plot.footnote.empty() ? intervals_note(plot) : plot.footnote, plain_size - 1, grey);
    if (!wrong_.empty()) add_paragraph("Wrong results, not drawn: " + joined(wrong_, "; "), plain_size, alert);
  }

  std::string text(const Path& image) const {
    const double height = cursor_ + edge;
    // Font sizes are pixels to the svg terminal, and points of 4/3 pixels to cairo.
    const std::string terminal =
        format_ == ImageFormat::svg
            ? fmt::format("svg size {},{} dynamic", plot_width, height)
            : fmt::format("pngcairo size {},{} fontscale {} linewidth {} dashlength {} pointscale {}",
                          plot_width * png_scale, std::round(height * png_scale), png_scale * 0.72, png_scale,
                          png_scale, png_scale * 1.4);
    return fmt::format(
        "reset\nset encoding utf8\nset terminal {} noenhanced font 'Helvetica,{}' background '#ffffff'\nset output {}\n"
        "x(pixels) = pixels / {:.1f}\ny(pixels) = 1 - pixels / {:.1f}\n"
        "unset key\nset border 3 linecolor '{}'\nset tics out nomirror scale 0.5,0 textcolor '{}'\nset errorbars 0.6\n"
        "set style fill solid noborder\n{}plot {}\n{}unset output\n",
        terminal, plain_size, literal(image.string()), plot_width, height, grey, ink, commands_, joined(layers_),
        data_);
  }

 private:
  struct LegendEntry {
    std::string label;
    std::string line;   // arguments of an arrow; may be empty
    std::string point;  // arguments of a label's point; may be empty
  };

  std::vector<std::string> lines_of(const std::string& text, double room, std::size_t most_lines) const {
    return plot_lines(text, format_, static_cast<std::size_t>(room / letter_width), most_lines);
  }

  void add_label(const std::string& line, double x, double y, std::string_view options) {
    commands_ += fmt::format("set label {} at screen x({}), screen y({}) {}\n", text_literal(line), x, y, options);
  }

  void add_paragraph(const std::string& text, int size, std::string_view colour) {
    const double scale = static_cast<double>(size) / plain_size;
    for (const std::string& line : lines_of(text, (plot_width - 2 * edge) / scale, 3)) {
      add_label(line, edge, cursor_ + line_height * scale / 2, fmt::format("font ',{}' textcolor '{}'", size, colour));
      cursor_ += line_height * scale;
    }
  }

  void add_layer(const std::string& style, const std::string& rows) {
    if (rows.find_first_not_of('\n') == std::string::npos) return;
    layers_.push_back("'-' " + style);
    data_ += rows + "e\n";
  }

  void add_axis(char name, const AxisLayout& axis) {
    std::vector<std::string> ticks;
    ticks.reserve(axis.ticks.size());
    for (const Tick& tick : axis.ticks)
      ticks.push_back(fmt::format("{} {:e}", text_literal(printable(tick.label)), tick.value));
    commands_ += fmt::format("set {}range [{:e}:{:e}]\n", name, axis.low, axis.high);
    if (axis.logarithmic) commands_ += fmt::format("set logscale {}\n", name);
    commands_ +=
        fmt::format("set {0}tics ({1})\nset grid {0}tics linetype 1 linecolor '#e4e8ec'\n", name, joined(ticks));
  }

  // Places the frame at the cursor, with the title of its horizontal axis below.
  void add_frame(double left, double height, const std::string& title) {
    const double right = plot_width - 2 * edge;
    commands_ += fmt::format(
        "set lmargin at screen x({})\nset rmargin at screen x({})\nset tmargin at screen y({})\n"
        "set bmargin at screen y({})\n",
        left, right, cursor_, cursor_ + height);
    add_label(title, (left + right) / 2, cursor_ + height + 42, fmt::format("center textcolor '{}'", ink));
    cursor_ += height + 58;
  }

  void add_lines() {
    std::vector<double> xs;
    std::vector<double> ys;
    for (const Series& series : plot_.series) {
      for (const PlotPoint& point : series.points) {
        xs.push_back(point.x);
        if (point.is_drawn()) ys.insert(ys.end(), {point.y->low, point.y->high});
      }
    }
    x_axis_ = lay_out_axis(plot_.x.scale, xs);
    y_axis_ = lay_out_axis(plot_.y.scale, ys);
    add_axis('x', x_axis_);
    add_axis('y', y_axis_);
    add_label(plot_.y.title, edge + 8, cursor_ + frame_height / 2,
              fmt::format("center rotate by 90 textcolor '{}'", ink));
    std::size_t widest = 6;
    for (const Tick& tick : y_axis_.ticks) widest = std::max(widest, width_of(tick.label));
    add_frame(53 + letter_width * static_cast<double>(widest), frame_height, plot_.x.title);

    const auto is_main = [](const Series& series) { return !series.is_companion(); };
    const std::size_t count = std::count_if(plot_.series.begin(), plot_.series.end(), is_main);
    std::size_t seen = 0;
    for (const Series& series : plot_.series) {
      const std::size_t index = is_main(series) ? seen++ : seen - 1;
      add_series(series, count <= palette.size() ? palette[index] : ramp[index * (ramp.size() - 1) / (count - 1)],
                 index);
    }
    for (const auto& entry : companions_) legend_.push_back(entry.second);
    std::size_t shape = 0;
    for (const auto& [marks, rows] : marked_points_) {
      const std::string point = fmt::format("pointtype {} pointsize 1.6 linewidth 1.3 linecolor '{}'",
                                            open_points[shape++ % open_points.size()], alert);
      add_layer("with points " + point, rows);
      legend_.push_back({marks, "", point});
    }
  }

  // Marks that the whole plot has are under its title, those of a whole series in the legend, the others at the points.
  void add_series(const Series& series, std::string_view colour, std::size_t index) {
    std::optional<Marks> shared;
    keep_shared_marks(shared, series);
    const Marks series_marks = shared.value_or(Marks{});
    std::vector<PlotPoint> points = series.points;
    std::stable_sort(points.begin(), points.end(), [](const PlotPoint& a, const PlotPoint& b) {
      return std::tuple(a.x, !a.y, a.marks.size()) < std::tuple(b.x, !b.y, b.marks.size());
    });
    std::string line;  // through the least marked point at each x, and broken where there is none
    std::string dots;
    std::string intervals;
    for (std::size_t i = 0; i < points.size(); ++i) {
      const PlotPoint& point = points[i];
      const bool leads = i == 0 || series.style == Style::curve || points[i - 1].x != point.x;
      if (point.marks.contains("wrong"))
        wrong_.push_back(joined({series.label, tick_label(plot_.x.scale, point.x)}, " at "));
      if (!point.is_drawn()) {
        if (leads && !line.ends_with("\n\n") && !line.empty()) line += "\n";
        continue;
      }
      const std::string row = fmt::format("{:e} {:e}", x_axis_.position(point.x), y_axis_.position(point.y->median));
      if (leads) line += row + "\n";
      dots += row + "\n";
      if (point.y->has_interval()) {
        intervals +=
            fmt::format("{} {:e} {:e}\n", row, y_axis_.position(point.y->low), y_axis_.position(point.y->high));
      }
      const Marks own = except(point.marks, series_marks);
      if (!own.empty()) marked_points_[listed(own)] += row + "\n";
    }

    const auto entry_in = [&](std::string_view shade) {
      const auto pen = [&](std::string_view how) { return fmt::format("{} linecolor '{}'", how, shade); };
      if (series.style == Style::ideal) return LegendEntry{series.label, pen("dashtype (10,8) linewidth 1.2"), ""};
      if (series.style == Style::evaluation) return LegendEntry{series.label, "", pen("pointtype 13 pointsize 1.1")};
      if (series.style == Style::events) {
        return LegendEntry{series.label, "",
                           pen(fmt::format("pointtype {} pointsize 1.2", filled_points[index % filled_points.size()]))};
      }
      const bool dotted = series.style == Style::measured || points.size() == 1;
      const std::string dot = fmt::format("pointtype {} pointsize 0.7", filled_points[index % filled_points.size()]);
      const std::string label = series.label.empty() ? "measured" : series.label;
      const bool is_predicted = series.style == Style::predicted;
      const bool is_broken = is_predicted || (!dotted && index % 2 == 1);  // so that an equal curve shows through
      return LegendEntry{label + bracketed(except(series_marks, shared_marks_)),
                         pen(is_broken ? "dashtype (5,4) linewidth 1.8" : "linewidth 1.8"),
                         is_predicted ? pen("pointtype 6 pointsize 0.8")
                         : dotted     ? pen(dot)
                                      : ""};
    };
    const LegendEntry entry = entry_in(colour);
    if (!entry.line.empty()) add_layer("with lines " + entry.line, line);
    add_layer(fmt::format("with yerrorbars pointtype -1 linecolor '{}'", colour), intervals);
    if (!entry.point.empty()) add_layer("with points " + entry.point, dots);
    if (series.style == Style::evaluation)
      add_layer(fmt::format("with points pointtype 12 pointsize 1.1 linecolor '{}'", ink), dots);
    if (series.is_companion()) {
      companions_[series.label] = entry_in(grey);
    } else if (!dots.empty()) {
      legend_.push_back(entry);
    }
  }

  void add_bars() {
    const std::size_t count = plot_.bars.size();
    std::vector<double> ends(count);
    std::vector<Marks> marks(count);
    std::vector<double> reach(count);
    std::string intervals;
    for (std::size_t index = 0; index < plot_.series.size(); ++index) {
      const Series& series = plot_.series[index];
      std::string boxes;
      for (const PlotPoint& point : series.points) {
        const auto bar = static_cast<std::size_t>(point.x);
        marks[bar] = except(point.marks, shared_marks_);
        if (!point.is_drawn()) continue;
        const double start = std::exchange(ends[bar], ends[bar] + point.y->median);
        boxes += fmt::format("{0:e} {1} {0:e} {2:e} {3} {4}\n", start, bar, ends[bar], point.x - 0.34, point.x + 0.34);
        reach[bar] = start + point.y->high;
        if (point.y->has_interval()) {
          intervals += fmt::format("{:e} {} {:e} {:e}\n", ends[bar], bar, start + point.y->low, reach[bar]);
        }
      }
      const std::string colour = fmt::format("linecolor '{}'", palette[series.colour.value_or(index) % palette.size()]);
      add_layer("with boxxyerror " + colour, boxes);
      if (!series.label.empty()) legend_.push_back({series.label, "", "pointtype 5 pointsize 1 " + colour});
    }
    add_layer(fmt::format("with xerrorbars pointtype -1 linecolor '{}'", ink), intervals);

    std::vector<std::vector<std::string>> labels;
    std::size_t widest = 0;
    std::size_t tallest = 1;
    for (std::size_t bar = 0; bar < count; ++bar) {
      labels.push_back(lines_of(plot_.bars[bar], bar_label_width, 3));
      if (!marks[bar].empty()) labels.back().push_back(lines_of("[" + listed(marks[bar]) + "]", bar_label_width, 1)[0]);
      for (const std::string& line : labels.back()) widest = std::max(widest, width_of(line));
      tallest = std::max(tallest, labels.back().size());
    }
    const double left = 2 * edge + letter_width * static_cast<double>(widest);
    const double pitch = std::max(count <= 4 ? 48.0 : 26.0, 15.0 * static_cast<double>(tallest) + 6);
    for (std::size_t bar = 0; bar < count; ++bar) {
      double y = cursor_ + pitch * (static_cast<double>(bar) + 0.5) - 7.5 * static_cast<double>(labels[bar].size() + 1);
      for (const std::string& line : labels[bar]) {
        const bool is_marks = !marks[bar].empty() && &line == &labels[bar].back();
        add_label(line, left - 8, y += 15, fmt::format("right textcolor '{}'", is_marks ? alert : ink));
      }
    }
    double longest = 0;
    for (std::size_t bar = 0; bar < count; ++bar) {
      longest = std::max(longest, reach[bar]);
      if (ends[bar] <= 0 || !plot_.bar_totals) continue;
      commands_ += fmt::format("set label {} at {:e}, {} offset 0.6,0 textcolor '{}'\n", literal(figure(ends[bar])),
                               reach[bar], bar, grey);
    }
    add_axis('x', lay_out_axis(Scale::linear, {longest * (plot_.bar_totals ? 1.08 : 0.99)}));
    commands_ += fmt::format("unset ytics\nset yrange [{}:-0.5]\n", static_cast<double>(count) - 0.5);
    add_frame(left, pitch * static_cast<double>(count), plot_.y.title);
  }

  void add_heat_map() {
    const auto& [rows, columns, ratios] = plot_.heat;
    std::string cells;
    for (std::size_t cell = 0; cell < ratios.size(); ++cell) {
      const std::size_t row = cell / columns.size();
      cells += fmt::format("{} {} 0.48 0.45 {}\n", cell % columns.size(), row, shade_of(ratios[cell]).colour);
    }
    add_layer("using 1:2:3:4:5 with boxxyerror linecolor rgb variable", cells);
    const double pitch = rows.size() <= 8 ? 32 : 17;
    std::vector<std::string> labels;
    std::size_t widest = 0;
    for (const std::string& row : rows) {
      widest = std::max(widest, width_of(labels.emplace_back(joined(lines_of(row, bar_label_width, 1)))));
    }
    const double left = 2 * edge + letter_width * static_cast<double>(widest);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      add_label(labels[row], left - 8, cursor_ + pitch * (static_cast<double>(row) + 0.5),
                fmt::format("right textcolor '{}'", ink));
    }
    add_axis('x', lay_out_columns(columns));
    commands_ += fmt::format("unset grid\nset border 0\nunset ytics\nset yrange [{}:-0.5]\n",
                             static_cast<double>(rows.size()) - 0.5);
    add_frame(left, pitch * static_cast<double>(rows.size()), plot_.x.title);
    for (const Shade& shade : heat_shades) {
      legend_.push_back(
          {std::string(shade.label), "", fmt::format("pointtype 5 pointsize 1.3 linecolor '#{:06x}'", shade.colour)});
    }
  }

  void add_legend() {
    constexpr double sample_width = 34;
    constexpr double room = plot_width - 2 * edge;
    if (legend_.size() == 1 && legend_[0].label == "measured") return;
    std::size_t widest = 0;
    for (const LegendEntry& entry : legend_)
      widest = std::max(widest, width_of(joined(lines_of(entry.label, room, 2))));
    const double column_width = std::min(room, sample_width + letter_width * static_cast<double>(widest) + 20);
    const auto columns = static_cast<std::size_t>(room / column_width);
    for (std::size_t i = 0; i < legend_.size(); ++i) {
      const LegendEntry& entry = legend_[i];
      const double x = edge + column_width * static_cast<double>(i % columns);
      double y = cursor_ + line_height / 2;
      if (!entry.line.empty()) {
        commands_ +=
            fmt::format("set arrow from screen x({0}), screen y({2}) to screen x({1}), screen y({2}) nohead {3}\n", x,
                        x + sample_width - 8, y, entry.line);
      }
      if (!entry.point.empty()) add_label("", x + (sample_width - 8) / 2, y, "front point " + entry.point);
      // Only a legend of one column has entries that need several lines.
      for (const std::string& line : lines_of(entry.label, room - sample_width, 4)) {
        add_label(line, x + sample_width, y, fmt::format("textcolor '{}'", ink));
        y += line_height;
      }
      if ((i + 1) % columns == 0 || i + 1 == legend_.size()) cursor_ = y - line_height / 2 + 2;
    }
  }

  const Plot& plot_;
  ImageFormat format_;
  Marks shared_marks_;
  AxisLayout x_axis_;
  AxisLayout y_axis_;
  double cursor_ = edge;  // the top of what comes next
  std::string commands_;
  std::vector<std::string> layers_;
  std::string data_;
  std::vector<LegendEntry> legend_;
  std::map<std::string, LegendEntry> companions_;
  std::map<std::string, std::string> marked_points_;  // rows of data, by their marks
  std::vector<std::string> wrong_;
};

}  // namespace

std::string plot_script(const Plot& plot, ImageFormat format, const Path& image) {
  return Script(plot, format).text(image);
}

}  // namespace gradgauge
