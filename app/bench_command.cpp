#include "app/bench_command.hpp"

#include <algorithm>
#include <cstdio>
#include <set>

#include "analysis/summary.hpp"
#include "app/launched_command.hpp"
#include "app/tensor_lists.hpp"
#include "benchmarks/pipeline.hpp"
#include "benchmarks/runner.hpp"
#include "collectives/launch.hpp"

namespace gradgauge {

enum class BenchOperation { allreduce, broadcast, join, pipeline };  // the collectives, in their order, and more

template <>
struct EnumNames<BenchOperation> {
  static constexpr std::string_view what = "operation";
  static constexpr std::array<std::string_view, 4> names{"allreduce", "broadcast", "join", "pipeline"};
};

namespace {

// Seconds, as 0.5 or 0.5s.
double parse_seconds(std::string_view text) {
  return parse_real(text.substr(0, text.size() - (text.ends_with('s') ? 1 : 0)), 0, 86400);
}

TableRow table_row(const BenchSummary& summary) {
  if (!summary.timing) return {};
  const Estimate& seconds = summary.timing->seconds;
  TableRow row{summary.timing->mean_seconds, {{"skew_us", summary.skew_seconds * 1e6}, {"wrong", 0}}};
  if (summary.is_pipeline()) {
    row.counters["images_per_s"] = summary.images_per_second().value_or(Estimate{}).median;
  } else {
    // Every row has every column, as the CSV table demands: 0 where nothing moves.
    row.counters["latency_us"] = seconds.median * 1e6;
    row.counters["algbw_GBps"] = summary.algbw().value_or(Estimate{}).median;
    row.counters["busbw_GBps"] = summary.busbw().value_or(Estimate{}).median;
  }
  for (const std::string& mark : summary.marks) row.label += (row.label.empty() ? "" : ", ") + mark;
  return row;
}

class BenchCommand final : public LaunchedCommand {
 public:
  BenchCommand()
      : LaunchedCommand("bench", "Time allreduce, broadcast or join over sizes or tensor lists, or the image pipeline",
                        "mpirun -n 4 gradgauge bench allreduce --tensors vgg16 --algorithm auto,library "
                        "--threshold 1MiB,25MiB") {
    options_.add("OPERATION", operation_, as_name<BenchOperation>(), "What to time");
    add_sweep_options();
    add_exchange_options(sweep_.engine, sweep_.compression);
    note_defaults(false);
    add_pipeline_options();
    note_defaults(true);
    add_launch_options();
    add_google_benchmark_options();
  }

  void validate() const override {
    if (interleave_)
      throw bad_input("benchmark_enable_random_interleaving would give each rank another order of cases");
    if (prints_json() && (runner_.list_only || format_ != TableFormat::console)) {
      throw bad_input("json leaves no room on standard output for benchmark_format or benchmark_list_tests");
    }
    for (const auto& [option, particular] : particular_options_) {
      if (particular.is_for_pipeline != is_pipeline() && options_.find(option).get() != particular.usual) {
        throw bad_input("{} does not apply to {}", option, name_of(operation_.value()));
      }
    }
    runner_options();
    if (is_pipeline()) return validate_pipeline();
    if (operation_ == BenchOperation::broadcast && (sweep_.reduction || sweep_.compression != Compression::none)) {
      throw bad_input("op and compression do not apply to a broadcast");
    }
    expand_sweep(sweep(), sweep_.root + 1);
  }

 private:
  struct ParticularOption {
    bool is_for_pipeline = false;
    std::string usual;
  };

  bool is_pipeline() const { return operation_ == BenchOperation::pipeline; }
  int data_workers() const override { return service_.workers; }
  int data_threads() const override {
    return data_threads_.empty() ? 1 : *std::max_element(data_threads_.begin(), data_threads_.end());
  }

  // Of the options that were added since the last call.
  void note_defaults(bool are_for_pipeline) {
    for (const Option& option : options_.all()) {
      if (!option.is_positional()) particular_options_.insert({option.name, {are_for_pipeline, option.get()}});
    }
  }

  void add_pipeline_options() {
    options_.add("data-threads", data_threads_, as_integer(1, 256),
                 "pipeline: thread counts to sweep; by default 1, 2, 4... up to a rank's CPUs");
    options_.add("data-workers", service_.workers, as_integer(0, 1 << 20),
                 "pipeline: the last N ranks serve the others, each with the most of the given threads, or 1");
    options_.add("batch", service_.batch, as_integer(1, 1 << 20), "pipeline: images in a batch");
    options_.add("image-size", service_.images.image_size, as_integer(smallest_image_size, largest_image_size),
                 "pipeline: pixels a side");
    options_.add("filter-repeats", service_.images.filter_repeats, as_integer(1, 100'000),
                 "pipeline: how often the whole pipeline filters each image, to make it heavy");
  }

  void validate_pipeline() const {
    if (options_.find("device").get() != "cpu") throw bad_input("device: the image pipeline runs on CPUs");
    if (std::set(data_threads_.begin(), data_threads_.end()).size() < data_threads_.size()) {
      throw bad_input("data-threads: a number is listed twice");
    }
  }

  void add_sweep_options() {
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
    resolved.collective = static_cast<Collective>(operation_.value());
    for (const std::string& list : lists_) resolved.lists.push_back(find_tensor_list(list));
    if (lists_.empty() && operation_ == BenchOperation::join) resolved.lists = {find_tensor_list("64x64KiB")};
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

  bool measures() const override { return !runner_.list_only; }

  void work(Group& group, Device& device) override {
    if (is_pipeline()) return time_pipeline(group, device);
    std::vector<CaseSpec> cases;
    group.agree([&] { cases = expand_sweep(sweep(), group.size()); });
    time_cases(group, device, cases);
  }

  void time_pipeline(Group& world, Device& device) {
    if (service_.workers == 0) return time_cases(world, device, local_cases(world));
    ServiceSettings settings = service_;
    settings.images.threads = data_threads();
    // The workers sleep until their case, the last, takes its first batch.
    run_with_data_service(world, device, settings, [&](Group& group, const std::unique_ptr<BatchSource>& source) {
      std::vector<CaseSpec> cases = local_cases(group);
      cases.push_back(service_pipeline_case(settings, group.rank(), *source));
      time_cases(group, device, cases);
    });
  }

  std::vector<CaseSpec> local_cases(Group& group) {
    const int cpus = least_cpus_per_rank(group);
    std::vector<int> counts = data_threads_;
    if (counts.empty()) {
      for (int threads = 1; threads < cpus; threads *= 2) counts.push_back(threads);
      counts.push_back(cpus);
    }
    if (const int most = *std::max_element(counts.begin(), counts.end()); most > cpus) {
      record().generations.back().oversubscribed = true;
      warn(group, fmt::format("{} filter threads were asked for, but a rank has CPUs for {}", most, cpus));
    }
    return local_pipeline_cases(service_, counts);
  }

  void time_cases(Group& group, Device& device, const std::vector<CaseSpec>& cases) {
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

  std::optional<BenchOperation> operation_;
  std::map<std::string, ParticularOption> particular_options_;
  ServiceSettings service_{.workers = 0, .batch = 32, .seed = 1};
  std::vector<int> data_threads_;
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
