#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analysis/conditions.hpp"
#include "analysis/scaling.hpp"
#include "analysis/sections.hpp"
#include "analysis/wording.hpp"
#include "core/units.hpp"

namespace gradgauge {
namespace {

using Points = Selection<BenchPoint>;
using Figure = std::optional<Estimate> (*)(const BenchPoint&);

constexpr std::size_t most_series_together = 8;  // of different algorithms and layouts in one plot
constexpr std::size_t most_bars_together = 16;
constexpr std::size_t most_unfolded_rows = 16;
constexpr std::int64_t default_threshold = std::int64_t{25} << 20;
constexpr double least_gain = 1.05;  // for one algorithm to beat another
constexpr auto text = Column::Kind::text;

std::optional<Estimate> time_of(const BenchPoint& point) { return seconds_of(point); }
std::optional<Estimate> busbw_of(const BenchPoint& point) { return point.busbw(); }
double median_of(const BenchPoint& point) { return seconds_of(point).value_or(Estimate{}).median; }
std::string algorithm_of(const BenchPoint& point) { return value_of(point.conditions, "algorithm"); }
std::string conditions_key(const BenchPoint& point) { return sort_key(point.conditions); }

std::vector<Points> by_layout(const Points& points) {
  return group_by(points, [](const BenchPoint& point) { return point.layout; });
}

// One rank moves nothing, and its times would only stretch an axis.
Points worth_plotting(const Points& points) {
  const Points several = select_if(points, [](const BenchPoint& point) { return point.layout.ranks > 1; });
  return several.empty() ? points : several;
}

// The same measurement with `library`, among points of one case family and layout. A setting that only one of the two
// has, such as ring's segment, does not count.
const BenchPoint* library_twin(const BenchPoint& point, const Points& candidates) {
  const auto is_twin = [&](const BenchPoint* other) {
    if (other->bytes != point.bytes || other->case_name != point.case_name || !other->timing) return false;
    return std::all_of(other->conditions.begin(), other->conditions.end(), [&](const auto& entry) {
      if (entry.first == "algorithm") return entry.second == "library";
      const auto own = point.conditions.find(entry.first);
      return own == point.conditions.end() || own->second == entry.second;
    });
  };
  if (!point.timing || point.layout.ranks < 2 || algorithm_of(point).empty()) return nullptr;
  if (algorithm_of(point) == "library") return &point;
  const auto found = std::find_if(candidates.begin(), candidates.end(), is_twin);
  return found == candidates.end() || algorithm_of(**found).empty() ? nullptr : *found;
}

// A ratio to `library` carries the marks of both.
std::string marks_cell(const BenchPoint& point, const BenchPoint* twin) {
  return listed(twin != nullptr ? united(point.marks, twin->marks) : point.marks);
}

// `points` have one layout.
Table figures_table(const Points& points, const Labels& labels, bool folded) {
  const BenchPoint& first = *points.front();
  const bool by_size = first.subject == "size";
  const bool is_join = first.operation == "join";
  Table table{describe(first.layout),
              {by_size ? Column{"size"} : Column{"case", text},
               {"settings", text},
               {"buckets"},
               {"time"},
               {"interval"},
               {"basis", text},
               {"algbw GB/s"},
               {"busbw GB/s"},
               {"skew"},
               {"gain on library"},
               {"wrong"},
               {"marks", Column::Kind::marks}},
              {},
              folded};
  Marks marks;
  for (const BenchPoint* point : points) {
    const BenchPoint* twin = library_twin(*point, points);
    const std::string case_cell = is_join ? point->case_name : "";
    table.rows.push_back({by_size ? exact_bytes(point->bytes) : case_cell, labels(point->conditions),
                          by_size || is_join ? "" : std::to_string(point->buckets), time_cell(*point),
                          interval_cell(*point), basis_cell(*point, point->sample_kind), median_cell(point->algbw()),
                          median_cell(point->busbw()), point->timing ? duration(point->skew_seconds) : "",
                          twin != nullptr && twin != point ? figure(median_of(*twin) / median_of(*point)) + "×" : "",
                          std::to_string(point->wrong), marks_cell(*point, twin)});
    marks = united(marks, point->marks);
  }
  if (folded) table.title += bracketed(marks);
  return table;
}

void add_tables(Section& section, const Points& points) {
  const Labels labels = Labels::among(points);
  if (!labels.shared().empty()) section.note("Settings, where they apply: " + labels.shared() + ".");
  for (const Points& layout : by_layout(points)) {
    section.add(figures_table(layout, labels, points.size() > most_unfolded_rows));
  }
}

// Where `ring` is clearly faster than `library` on one layout, or nothing.
std::string ring_wins(const Points& points, const Labels& labels, bool& compared) {
  std::vector<std::string> sizes;
  const BenchPoint* best = nullptr;
  double best_gain = 0;
  Marks marks;
  for (const BenchPoint* point : points) {
    const BenchPoint* twin = algorithm_of(*point) == "ring" ? library_twin(*point, points) : nullptr;
    if (twin == nullptr) continue;
    compared = true;
    const Estimate ring = seconds_of(*point).value_or(Estimate{});
    const Estimate library = seconds_of(*twin).value_or(Estimate{});
    const double gain = library.median / ring.median;
    if (!ring.has_interval() || !library.has_interval() || ring.high >= library.low || gain < least_gain) continue;
    if (sizes.empty() || sizes.back() != exact_bytes(point->bytes)) sizes.push_back(exact_bytes(point->bytes));
    marks = united(united(marks, point->marks), twin->marks);
    if (gain > best_gain) std::tie(best, best_gain) = std::pair(point, gain);
  }
  if (best == nullptr) return "";
  const bool by_size = best->subject == "size";
  const std::string where =
      sizes.size() <= 4 ? joined(sizes) : fmt::format("{} sizes from {} to {}", sizes.size(), sizes[0], sizes.back());
  const std::string peak =
      joined({by_size && sizes.size() > 1 ? exact_bytes(best->bytes) : "", labels(best->conditions)});
  return fmt::format("ring beats library on {}{}, by up to {}×{}{}.", describe(best->layout),
                     by_size ? " at " + where : "", figure(best_gain), peak.empty() ? "" : " (" + peak + ")",
                     bracketed(marks));
}

// Returns the finding for the largest layout on which `ring` wins, if there is one.
std::string compare_with_library(Section& section, const Points& points) {
  const Labels labels = Labels::among(points, {"algorithm"});
  bool compared = false;
  std::string last;
  for (const Points& layout : by_layout(points)) {
    const std::string finding = ring_wins(layout, labels, compared);
    if (!finding.empty()) section.note(last = finding);
  }
  if (compared && last.empty()) section.note("ring is nowhere clearly faster than library.");
  if (select_if(points, [](const BenchPoint& point) { return algorithm_of(point) == "library"; }).empty()) {
    section.note("The site's own collective was not measured: run bench with --algorithm library to compare with it.");
  }
  return last;
}

// One series for each layout and each set of conditions, apart from the one that is `x_setting`; without that, x is
// the size.
Plot sweep_plot(std::string title, Axis x, Axis y, const Points& points, Figure figure_of,
                const std::string& x_setting = "") {
  const Labels labels = Labels::among(points, {x_setting});
  const bool one_layout = layouts_of(points).size() == 1;
  Plot plot{std::move(title), joined({one_layout ? describe(points.front()->layout) : "", labels.shared()}),
            std::move(x), std::move(y)};
  const auto key = [&](const BenchPoint& point) {
    return std::pair(sort_key(without(point.conditions, {x_setting})), point.layout);
  };
  for (const Points& line : group_by(points, key)) {
    Series series{joined({labels(line.front()->conditions), one_layout ? "" : describe(line.front()->layout)})};
    for (const BenchPoint* point : line) {
      const std::int64_t at = number_of(point->conditions, x_setting).value_or(point->bytes);
      series.points.push_back({static_cast<double>(at), figure_of(*point), point->marks});
    }
    plot.series.push_back(std::move(series));
  }
  return plot;
}

void add_size_plots(Section& section, const Points& points, const std::string& part) {
  const std::string& operation = points.front()->operation;
  const std::string suffix = part.empty() ? "" : ": " + part;
  const Axis size{"Message size", Scale::bytes};
  section.add(operation + " latency " + part,
              sweep_plot(operation + " latency by size" + suffix, size, {"Time of the slowest rank", Scale::seconds},
                         points, time_of));
  section.add(operation + " busbw " + part, sweep_plot(operation + " bus bandwidth by size" + suffix, size,
                                                       {"Bus bandwidth (GB/s)"}, points, busbw_of));
}

// All in one plot if they are few. Otherwise the algorithms side by side on the largest layout, then each by layout.
void plot_size_sweep(Section& section, const Points& points) {
  const auto line_key = [](const BenchPoint& point) { return std::pair(conditions_key(point), point.layout); };
  const std::vector<Points> alike = group_by(points, conditions_key);
  const std::vector<Points> layouts = by_layout(points);
  if (group_by(points, line_key).size() <= most_series_together || alike.size() == 1 || layouts.size() == 1) {
    return add_size_plots(section, points, "");
  }
  add_size_plots(section, layouts.back(), "largest run");
  const Labels labels = Labels::among(points);
  for (const Points& group : alike) add_size_plots(section, group, labels(group.front()->conditions));
}

// Of several thresholds, the default or else the largest.
Points at_one_threshold(const Points& points) {
  const auto threshold = [](const BenchPoint& point) { return number_of(point.conditions, "threshold").value_or(0); };
  const auto key = [](const BenchPoint& point) { return sort_key(without(point.conditions, {"threshold"})); };
  Points chosen;
  for (const Points& sweep : group_by(points, key)) {
    std::set<std::int64_t> thresholds;
    for (const BenchPoint* point : sweep) thresholds.insert(threshold(*point));
    const std::int64_t wanted = thresholds.contains(default_threshold) ? default_threshold : *thresholds.rbegin();
    const Points kept = select_if(sweep, [&](const BenchPoint& point) { return threshold(point) == wanted; });
    chosen.insert(chosen.end(), kept.begin(), kept.end());
  }
  return chosen;
}

Plot modes_plot(const std::string& title, const Points& all) {
  const Points points = all.size() <= most_bars_together ? all : by_layout(all).back();
  const std::vector<Points> layouts = by_layout(points);
  const Labels labels = Labels::among(points);
  Plot plot{title + " by fusion mode and algorithm",
            joined({layouts.size() == 1 ? describe(points.front()->layout) : "", labels.shared()}),
            {},
            {"Time of the slowest rank (ms)"},
            {Series{}}};
  for (const Points& layout : layouts) {
    for (const BenchPoint* point : layout) {
      const std::optional<Estimate> seconds = seconds_of(*point);
      plot.series[0].points.push_back({static_cast<double>(plot.bars.size()),
                                       seconds ? std::optional(scaled(*seconds, 1e3)) : std::nullopt, point->marks});
      plot.bars.push_back(joined({layouts.size() == 1 ? "" : describe(point->layout), labels(point->conditions)}));
    }
  }
  return plot;
}

// A setting of join, such as how many ranks have joined, may follow from the rank count. It must not break the curve.
bool follows_from_layout(const Points& points, const std::string& setting) {
  const auto rest = [](const BenchPoint& point) { return std::pair(point.case_name, point.layout); };
  const auto own = [&](const BenchPoint& point) { return std::pair(rest(point), value_of(point.conditions, setting)); };
  return group_by(points, rest).size() == group_by(points, own).size();
}

Plot ranks_plot(const std::string& title, const Points& points) {
  const std::string joined_key = follows_from_layout(points, "joined") ? "joined" : "";
  const std::string steps_key = follows_from_layout(points, "steps") ? "steps" : "";
  const Labels labels = Labels::among(points, {joined_key, steps_key});
  const std::set<Layout> layouts = layouts_of(points);
  Plot plot{title + " time by ranks",
            labels.shared(),
            {"Ranks", scale_for_ranks(layouts.begin()->ranks, layouts.rbegin()->ranks)},
            {"Time of the slowest rank", Scale::seconds}};
  const auto key = [&](const BenchPoint& point) {
    return std::pair(point.case_name, sort_key(without(point.conditions, {joined_key, steps_key})));
  };
  for (const Points& alike : group_by(points, key)) {
    const BenchPoint& first = *alike.front();
    for (const LayoutFamily& family : layout_families(layouts_of(alike))) {
      Series series{joined({first.operation == "join" ? first.subject : "", labels(first.conditions), family.label})};
      for (const BenchPoint* point : alike) {
        if (!family.layouts.contains(point->layout)) continue;
        series.points.push_back({static_cast<double>(point->layout.ranks), seconds_of(*point), point->marks});
      }
      plot.series.push_back(std::move(series));
    }
  }
  return plot;
}

void plot_tensor_list(Section& section, const Points& points) {
  const std::string title = points.front()->operation + " of " + points.front()->subject;
  const std::string& name = points.front()->case_name;
  const Points usual = at_one_threshold(points);
  section.add(name + " modes", modes_plot(title, usual));

  const auto line_key = [](const BenchPoint& point) {
    return std::pair(sort_key(without(point.conditions, {"threshold"})), point.layout);
  };
  const auto has_threshold = [](const BenchPoint& point) { return number_of(point.conditions, "threshold"); };
  Points swept;
  std::size_t lines = 0;
  for (const Points& line : group_by(select_if(points, has_threshold), line_key)) {
    if (has_threshold(*line.front()) == has_threshold(*line.back())) continue;
    swept.insert(swept.end(), line.begin(), line.end());
    ++lines;
  }
  if (lines > 0) {
    section.add(name + " threshold",
                sweep_plot(title + " by fusion threshold", {"Fusion threshold", Scale::bytes},
                           {"Time of the slowest rank", Scale::seconds},
                           lines <= most_series_together ? swept : by_layout(swept).back(), time_of, "threshold"));
  }
  if (layouts_of(usual).size() > 1) section.add(name + " ranks", ranks_plot(title, usual));
}

// The fastest settings of each case on its largest layout; of a size sweep, its two ends.
void add_summary_rows(Table& table, const Points& points) {
  const Points largest = by_layout(points).back();
  std::vector<Points> cases =
      group_by(largest, [](const auto& point) { return std::pair(point.bytes, point.case_name); });
  if (points.front()->subject == "size" && cases.size() > 2) cases.erase(cases.begin() + 1, cases.end() - 1);
  for (const Points& rivals : cases) {
    const BenchPoint& best = **std::min_element(rivals.begin(), rivals.end(), [](const auto* a, const auto* b) {
      return std::pair(!a->timing, median_of(*a)) < std::pair(!b->timing, median_of(*b));
    });
    const BenchPoint* twin = library_twin(best, rivals);
    table.rows.push_back({best.case_name, std::to_string(best.layout.ranks), std::to_string(best.layout.nodes),
                          time_cell(best), median_cell(best.busbw()), twin != nullptr ? time_cell(*twin) : "",
                          Labels::among(rivals)(best.conditions), marks_cell(best, twin)});
  }
}

}  // namespace

void report_benchmarks(const Study& study, Section& summary, std::vector<Section>& sections) {
  Table digest{"Collectives on the most ranks, with their fastest settings",
               {{"case", text},
                {"ranks"},
                {"nodes"},
                {"time"},
                {"busbw GB/s"},
                {"with library"},
                {"settings", text},
                {"marks", Column::Kind::marks}}};
  // A section is join, an operation's size sweep, or an operation on one tensor list.
  const auto topic = [](const BenchPoint& point) {
    const bool is_list = point.operation != "join" && point.subject != "size";
    return std::tuple(point.operation, is_list ? "/" + point.subject : "", is_list ? point.bytes : 0,
                      is_list ? point.tensors : 0);
  };
  std::string ring_finding;
  for (const Points& points : group_by(select_all(study.cases), topic)) {
    const BenchPoint& first = *points.front();
    Section section{first.operation};
    if (first.operation == "join") {
      section.note(
          "join is the bare latency of all ranks joining; join/step is one step while some ranks have joined; "
          "join/drain is the time until ranks with uneven inputs have all finished.");
      section.add("join ranks", ranks_plot("join", worth_plotting(points)));
    } else {
      const bool by_size = first.subject == "size";
      section.title += by_size ? " by size" : " of " + first.subject;
      if (!by_size) section.note(counted(first.tensors, "tensor") + ", " + readable_bytes(first.bytes) + " per rank.");
      const std::string finding = compare_with_library(section, points);
      if (ring_finding.empty() && !finding.empty()) ring_finding = section.title + ": " + finding;
      (by_size ? plot_size_sweep : plot_tensor_list)(section, worth_plotting(points));
    }
    add_tables(section, points);
    add_summary_rows(digest, points);
    sections.push_back(std::move(section));
  }
  add_to_summary(summary, std::move(digest));
  if (!ring_finding.empty()) summary.note(ring_finding);
}

}  // namespace gradgauge
