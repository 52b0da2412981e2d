// Did it get worse? The cases of two sets of launches, side by side. docs/compare.md gives the method.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/comparison_statistics.hpp"
#include "analysis/launches.hpp"

namespace gradgauge {

struct ComparisonRules {
  double tolerance = 0.05;       // the least change that matters, as a share of BASE's time
  double confidence = 0.95;      // that the intervals of all cases hold together
  std::optional<double> spread;  // between launches, for cases with one launch a side
  bool strict = false;           // an inconclusive case fails
};

struct ComparedCase {
  std::string name;   // in full, with the settings and the layout
  std::string label;  // the case, and only the settings that tell it from the others
  std::string case_name;
  TextMap settings;
  Layout layout;
  Marks marks;                    // of both sides
  std::size_t base_launches = 0;  // with a figure
  std::size_t new_launches = 0;
  std::optional<TimeRatio> ratio;  // where both sides have a figure
  std::optional<std::array<double, 2>> interval;
  std::optional<int> launches_needed;  // a side, for an inconclusive case
  CaseVerdict verdict = CaseVerdict::inconclusive;
  std::string reason;  // for a verdict that the interval does not explain
  bool fails = false;
};

// Each side lists the values that only it has.
struct SetupChange {
  std::string kind;  // software, hardware or settings
  std::string what;
  std::vector<std::string> before;
  std::vector<std::string> after;
};

struct Comparison {
  ComparisonRules rules;
  std::size_t base_launches = 0;
  std::size_t new_launches = 0;
  std::size_t tested = 0;  // cases with an interval, which share the chance of a miss
  std::vector<ComparedCase> cases;
  std::vector<SetupChange> changes;
  std::vector<std::string> warnings;

  std::size_t count(CaseVerdict verdict) const;
  bool fails() const;
};

// Throws if one side holds a case from several systems, since their launches are no repeats of each other.
Comparison compare_launches(const std::vector<Launch>& base, const std::vector<Launch>& fresh,
                            const ComparisonRules& rules);

std::vector<SetupChange> setup_changes(const std::vector<Launch>& base, const std::vector<Launch>& fresh);

std::string comparison_text(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);
std::string comparison_junit(const Comparison& comparison);
std::string refusal_junit(const std::string& message);  // one test, which ended in this error

}  // namespace gradgauge
