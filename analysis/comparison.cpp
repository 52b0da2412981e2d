#include "analysis/comparison.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/conditions.hpp"
#include "analysis/wording.hpp"
#include "core/error.hpp"

namespace gradgauge {
namespace {

// One case in the launches of one side.
struct CaseSide {
  std::map<const Launch*, std::vector<double>> repetitions;  // each one's median
  const Launch* first = nullptr;
  std::string fault;      // why some result cannot be trusted
  bool finished = false;  // at least once

  std::vector<double> launch_seconds() const {
    std::vector<double> seconds;
    seconds.reserve(repetitions.size());
    for (const auto& launch : repetitions) seconds.push_back(estimate_median(launch.second).median);
    return seconds;
  }
};

struct CasePair {
  ComparedCase compared;
  std::array<CaseSide, 2> sides;  // BASE, NEW
};

// Operation, subject, bytes, tensors, settings and layout.
using PairKey = std::tuple<std::string, std::string, std::int64_t, std::int64_t, std::string, Layout>;

class CasePairs {
 public:
  void add(const Launch& launch, std::size_t side) {
    for (const BenchSummary& summary : launch.cases) {
      CaseSide& found = enter({summary.operation, summary.subject, summary.bytes, summary.tensors,
                               sort_key(summary.settings), summary.layout},
                              summary.case_name, summary, launch, side);
      found.finished = true;  // a case is saved whole, whatever happens to its launch later
      if (summary.wrong > 0)
        found.fault = fmt::format("{} in {}", counted(summary.wrong, "wrong element"), launch.file);
    }
    for (const TrainingSummary& summary : launch.trainings) {
      CaseSide& found = enter({"train", summary.workload, 0, 0, sort_key(summary.settings), summary.layout},
                              summary.workload, summary, launch, side);
      found.finished = found.finished || launch.completed;
      if (summary.marks.contains("diverged")) found.fault = "the loss diverged in " + launch.file;
      if (!launch.failure.empty()) found.fault = fmt::format("{} failed: {}", launch.file, launch.failure);
    }
  }

  std::map<PairKey, CasePair> pairs;

 private:
  CaseSide& enter(const PairKey& key, const std::string& case_name, const Result& result, const Launch& launch,
                  std::size_t side) {
    CasePair& pair = pairs[key];
    ComparedCase& compared = pair.compared;
    compared.name = result.name + ", " + describe(result.layout);
    compared.case_name = case_name;
    compared.settings = result.settings;
    compared.layout = result.layout;
    compared.marks = united(compared.marks, result.marks);
    CaseSide& found = pair.sides.at(side);
    if (found.first == nullptr) found.first = &launch;
    if (found.first->system != launch.system || found.first->run_marks != launch.run_marks) {
      throw bad_input(
          "{} holds {} from two systems or kinds of run, in {} and {}. Give each side the launches of one; comparing "
          "those two files lists the differences",
          side == 0 ? "BASE" : "NEW", printable(case_name), printable(found.first->file), printable(launch.file));
    }
    if (result.timing && result.timing->seconds.median > 0) {
      found.repetitions[&launch].push_back(result.timing->seconds.median);
    }
    return found;
  }
};

// Gives the verdicts that need no statistics, and the ratio where there is one.
ComparedCase measure_pair(const CasePair& pair, const ComparisonRules& rules) {
  const auto& [base, fresh] = pair.sides;
  const std::vector<double> before = base.launch_seconds();
  const std::vector<double> after = fresh.launch_seconds();
  ComparedCase compared = pair.compared;
  compared.base_launches = before.size();
  compared.new_launches = after.size();
  const auto concluded = [&](CaseVerdict verdict, const std::string& reason) {
    compared.verdict = verdict;
    compared.reason = reason;
    return compared;
  };
  if (fresh.first == nullptr) return concluded(CaseVerdict::missing, "NEW does not have it");
  if (!fresh.fault.empty()) return concluded(CaseVerdict::failed, fresh.fault);
  if (base.first == nullptr) return concluded(CaseVerdict::added, "BASE does not have it");
  if (base.finished && !fresh.finished) return concluded(CaseVerdict::failed, "no launch of NEW finished it");
  if (before.empty()) return concluded(CaseVerdict::inconclusive, "BASE has no time for it");
  if (after.empty()) return concluded(CaseVerdict::missing, "NEW has no time for it");

  const bool is_single = before.size() + after.size() == 2;
  compared.ratio = is_single && rules.spread ? ratio_with_spread(before[0], after[0], *rules.spread)
                                             : ratio_of_launches(before, after);
  if (is_single) compared.reason = rules.spread ? "by the stated spread" : "one launch a side";
  return compared;
}

void label_compared_cases(std::vector<ComparedCase>& cases) {
  const auto family_of = [](const ComparedCase& compared) {
    return compared.case_name.substr(0, compared.case_name.find('/'));
  };
  std::map<std::string, std::vector<TextMap>> settings;
  for (const ComparedCase& compared : cases) settings[family_of(compared)].push_back(compared.settings);
  std::map<std::string, Labels> labels;
  for (const auto& [family, all] : settings) labels.emplace(family, all);
  for (ComparedCase& compared : cases) {
    compared.label = joined({compared.case_name, labels.at(family_of(compared))(compared.settings)});
  }
}

std::vector<std::string> comparison_warnings(const std::vector<Launch>& base, const std::vector<Launch>& fresh) {
  std::vector<std::string> warnings;
  std::set<Path> base_files;
  const auto place_of = [](const Launch& launch) { return std::filesystem::weakly_canonical(launch.file); };
  for (const Launch& launch : base) base_files.insert(place_of(launch));
  const auto shared = std::count_if(fresh.begin(), fresh.end(),
                                    [&](const Launch& launch) { return base_files.contains(place_of(launch)); });
  if (shared > 0) warnings.push_back(fmt::format("Both sides hold the same {}.", counted(shared, "file")));
  for (const std::vector<Launch>* side : {&base, &fresh}) {
    for (const Launch& launch : *side) {
      if (launch.completed) continue;
      warnings.push_back(with_full_stop(joined({launch.file + " did not complete", launch.failure}, ": ")));
    }
  }
  return warnings;
}

}  // namespace

std::size_t Comparison::count(CaseVerdict verdict) const {
  return std::count_if(cases.begin(), cases.end(), [&](const ComparedCase& one) { return one.verdict == verdict; });
}

bool Comparison::fails() const {
  return std::any_of(cases.begin(), cases.end(), [](const ComparedCase& one) { return one.fails; });
}

Comparison compare_launches(const std::vector<Launch>& base, const std::vector<Launch>& fresh,
                            const ComparisonRules& rules) {
  CasePairs found;
  for (const Launch& launch : base) found.add(launch, 0);
  for (const Launch& launch : fresh) found.add(launch, 1);

  Comparison comparison{rules, base.size(), fresh.size()};
  for (const auto& entry : found.pairs) {
    const ComparedCase& compared = comparison.cases.emplace_back(measure_pair(entry.second, rules));
    if (compared.ratio && compared.ratio->freedom > 0) ++comparison.tested;
  }
  // Bonferroni's rule, which holds however the cases of one launch depend on each other.
  const double miss = (1 - rules.confidence) / static_cast<double>(std::max<std::size_t>(comparison.tested, 1));
  for (ComparedCase& compared : comparison.cases) {
    if (compared.ratio) {
      const TimeRatio ratio = *compared.ratio;
      compared.interval = ratio.interval(miss);
      compared.verdict = judge_ratio(ratio, miss, rules.tolerance);
      if (compared.verdict == CaseVerdict::inconclusive) {
        compared.launches_needed = launches_to_settle(ratio, miss, rules.tolerance);
      }
    }
    const CaseVerdict verdict = compared.verdict;
    compared.fails = verdict == CaseVerdict::slower || verdict == CaseVerdict::missing ||
                     verdict == CaseVerdict::failed || (rules.strict && verdict == CaseVerdict::inconclusive);
  }
  label_compared_cases(comparison.cases);
  comparison.changes = setup_changes(base, fresh);
  comparison.warnings = comparison_warnings(base, fresh);
  return comparison;
}

}  // namespace gradgauge
