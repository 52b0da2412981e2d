#include "app/bench_command.hpp"

#include <cstdio>

#include "analysis/summary.hpp"
#include "app/launched_command.hpp"
#include "app/tensor_lists.hpp"
#include "benchmarks/runner.hpp"
#include "collectives/launch.hpp"

namespace gradgauge {
namespace {

// Seconds, as 0.5 or 0.5s.
double parse_seconds(std::string_view text) {
  return parse_real(text.substr(0, text.size() - (text.ends_with('s') ? 1 : 0)), 0, 86400);
}

TableRow table_row(const BenchSummary& summary) {
  if (!summary.timing) return {};
  const Estimate& seconds = summary.timing->seconds;
  TableRow row{summary.timing->mean_seconds,
               {{"latency_us", seconds.median * 1e6}, {"skew_us", summary.skew_seconds * 1e6}, {"wrong", 0}}};
  // Every row has every column, as the CSV table demands: 0 where nothing moves.
  row.counters["algbw_GBps"] = summary.algbw().value_or(Estimate{}).median;
  row.counters["busbw_GBps"] = summary.busbw().value_or(Estimate{}).median;
  for (const std::string& mark : summary.marks) row.label += (row.label.empty() ? "" : ", ") + mark;
  return row;
}

class BenchCommand final : public LaunchedCommand {
 public:
  BenchCommand()
      : LaunchedCommand("bench", "Time allreduce, broadcast or join, over message sizes or tensor lists",
                        "mpirun -n 4 gradgauge bench allreduce --tensors vgg16 --algorithm auto,library "
                        "--threshold 1MiB,25MiB") {
    add_sweep_options();
    add_exchange_options(sweep_.engine, sweep_.compression);
    add_launch_options();
    add_google_benchmark_options();
  }

  void validate() const override {
    if (interleave_)
      throw bad_input("benchmark_enable_random_interleaving would give each rank another order of cases");
    if (prints_json() && (runner_.list_only || format_ != TableFormat::console)) {
      throw bad_input("json leaves no room on standard output for benchmark_format or benchmark_list_tests");
    }
    if (collective_ == Collective::broadcast && (sweep_.reduction || sweep_.compression != Compression::none)) {
      throw bad_input("op and compression do not apply to a broadcast");
    }
    expand_sweep(sweep(), sweep_.root + 1);
    runner_options();
  }

 private:
  void add_sweep_options() {
    options_.add("OPERATION", collective_, as_name<Collective>(), "What to time");
    options_.add("tensors", lists_, as_text("LIST"),
                 "Tensor lists: workloads, names in configs/tensors, YAML files or patterns such as 200x460KiB. "
                 "Without any, one tensor is swept over sizes (join uses 64x64KiB)");
    options_.add("algorithm", sweep_.algorithms, as_name<Algorithm>(), "Algorithms to sweep, with commas between");
    options_.add("fusion", sweep_.fusions, as_name<Fusion>(), "Fusion modes to sweep");
    options_.add("threshold", sweep_.thresholds, as_bytes(), "Fusion thresholds to sweep; 0 turns fusion off");
    options_.add("dtype", sweep_.types, as_name<DType>(), "Types to sweep, in place of f32 or a list's own");
    options_.add("min-bytes", sweep_.min_bytes, as_bytes(), "The first size of a size sweep");
    options_.add("max-bytes", sweep_.max_bytes, as_bytes(), "Its limit");
    options_.add("size-factor", sweep_.size_factor, as_integer<std::size_t>(2, 1024), "From one size to the next");
    options_.add("op", sweep_.reduction, as_name<Reduction>(), "By default sum for sizes, and average for lists");
    options_.add("root", sweep_.root, as_integer(0, 1 << 20), "The rank that broadcasts");
    options_.add("drain-steps", sweep_.drain_steps, as_integer(1, 1000), "Steps of the longest rank in join/drain");
  }

  void add_google_benchmark_options() {
    options_.add("benchmark_filter", runner_.filter, as_text("REGEX"), "Run only the cases whose names match");
    options_.add_flag("benchmark_list_tests", runner_.list_only, "Print the cases' names, and run none");
    options_.add("benchmark_min_time", min_time_, as_text("TIME"),
                 "For each case: seconds (0.5s) or iterations (100x)");
    options_.add("benchmark_min_warmup_time", runner_.duration.warmup_seconds,
                 Codec<double>{"TIME", parse_seconds, as_real(0, 1).print},
                 "Untimed seconds before; a tenth of that by default");
    options_.add("benchmark_repetitions", runner_.repetitions, as_integer(1, 1000), "Of each case");
    options_.add_flag("benchmark_report_aggregates_only", runner_.report_aggregates_only,
                      "Only the repetitions' statistics");
    options_.add_flag("benchmark_display_aggregates_only", runner_.display_aggregates_only,
                      "The same, on the screen alone");
    options_.add("benchmark_format", format_, as_name<TableFormat>(), "Of standard output");
    options_.add("benchmark_out", runner_.out, as_path("FILE"), "A file for Google Benchmark's own report");
    options_.add("benchmark_out_format", runner_.out_format, as_name<TableFormat>(), "Of that file");
    options_.add("benchmark_color", color_, as_text("auto|on|off"), "Colour in the table");
    options_.add_flag("benchmark_counters_tabular", runner_.tabular, "Counters in columns; =false puts them inline");
    options_.add("benchmark_time_unit", runner_.unit, as_name<TimeUnit>(), "Of the Time and CPU columns");
    options_.add("benchmark_context", context_, as_text("KEY=VALUE"), "More lines for the report's context");
    options_.add_flag("benchmark_enable_random_interleaving", interleave_, "Refused: ranks must keep one order");
  }

  Sweep sweep() const {
    Sweep resolved = sweep_;
    resolved.collective = collective_.value();
    for (const std::string& list : lists_) resolved.lists.push_back(find_tensor_list(list));
    if (lists_.empty() && collective_ == Collective::join) resolved.lists = {find_tensor_list("64x64KiB")};
    return resolved;
  }

  RunnerOptions runner_options() const {
    RunnerOptions resolved = runner_;
    resolved.display = prints_json() ? std::nullopt : std::optional(format_);
    resolved.color = color_ == "auto" ? reaches_terminal(stdout) : as_switch().parse(color_);
    try {
      if (min_time_.ends_with('x')) {
        resolved.duration.iterations = parse_integer(min_time_.substr(0, min_time_.size() - 1), 1, 1'000'000'000);
      } else {
        resolved.duration.seconds = parse_seconds(min_time_);
      }
    } catch (const Error& error) {
      throw bad_input("benchmark_min_time: {}", error.what());
    }
    for (const std::string& pair : context_) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string::npos) throw bad_input("benchmark_context: '{}' is not KEY=VALUE", pair);
      resolved.context[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
    return resolved;
  }

  void work(Group& group, Device& device) override {
    std::vector<CaseSpec> cases;
    group.agree([&] { cases = expand_sweep(sweep(), group.size()); });
    RunnerOptions runner = runner_options();
    runner.context.insert({{"ranks", std::to_string(group.size())},
                           {"nodes", std::to_string(group.placement().nodes)},
                           {"mpi", mpi_library_version()}});
    run_cases(group, device, cases, runner, [&](BenchCase measured) {
      Generation& generation = record().generations.back();
      generation.cases.push_back(std::move(measured));
      save(group);
      if (group.rank() != 0) return TableRow{};
      const BenchSummary summary = summarise(record(), generation, generation.cases.back());
      if (prints_json()) fmt::print("{}\n", json_line(summary));
      std::fflush(stdout);
      return table_row(summary);
    });
  }

  std::optional<Collective> collective_;
  std::vector<std::string> lists_;
  Sweep sweep_;
  RunnerOptions runner_;
  std::string min_time_ = "0.2s";
  TableFormat format_ = TableFormat::console;
  std::string color_ = "auto";
  std::vector<std::string> context_;
  bool interleave_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace gradgauge
