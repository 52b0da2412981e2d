// Lists of records are stored as tables, a dataset per column, so that a file has the same few dozen objects however
// many cases and ranks it holds: it is rewritten after every case.
#include "store/run_file.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "store/hdf5.hpp"

namespace gradgauge {
namespace {

constexpr std::string_view run_format_name = "gradgauge-run";
constexpr std::int32_t run_format_version = 1;
constexpr std::int64_t any_extent = -1;

using Texts = std::vector<std::string>;

template <class Container>
std::int64_t length(const Container& items) {
  return static_cast<std::int64_t>(items.size());
}

Texts phase_names() { return {EnumNames<Phase>::names.begin(), EnumNames<Phase>::names.end()}; }

// The columns and attributes of each record, named once for both directions.

template <class Visit>
void rank_columns(Visit visit) {
  visit("host", &RankRecord::host);
  visit("role", &RankRecord::role);
  visit("cpu", &RankRecord::cpu);
  visit("gpu", &RankRecord::gpu);
  visit("affinity", &RankRecord::affinity);
  visit("libraries", &RankRecord::libraries);
  visit("node", &RankRecord::node);
  visit("threads", &RankRecord::threads);
}

template <class Visit>
void case_columns(Visit visit) {
  visit("name", &BenchCase::name);
  visit("operation", &BenchCase::operation);
  visit("subject", &BenchCase::subject);
  visit("bytes", &BenchCase::bytes);
  visit("tensors", &BenchCase::tensors);
  visit("buckets", &BenchCase::buckets);
  visit("iterations", &BenchCase::iterations);
  visit("wrong", &BenchCase::wrong);
}

template <class Visit>
void epoch_columns(Visit visit) {
  visit("epoch", &EpochRecord::epoch);
  visit("end_step", &EpochRecord::end_step);
  visit("loss", &EpochRecord::loss);
  visit("accuracy", &EpochRecord::accuracy);
}

template <class Visit>
void finding_columns(Visit visit) {
  visit("check", &Finding::check);
  visit("severity", &Finding::severity);
  visit("text", &Finding::text);
  visit("remedy", &Finding::remedy);
}

template <class Visit>
void interruption_columns(Visit visit) {
  visit("generation", &Interruption::generation);
  visit("cause", &Interruption::cause);
  visit("detail", &Interruption::detail);
  visit("noticed", &Interruption::noticed);
}

template <class Record, class Visit>
void training_attributes(Record& training, Visit visit) {
  visit("workload", training.workload);
  visit("data_name", training.data_name);
  visit("data_checksum", training.data_checksum);
  visit("flop_per_sample", training.flop_per_sample);
  visit("gradient_bytes", training.gradient_bytes);
  visit("buckets", training.buckets);
  visit("first_step", training.first_step);
  visit("warmup_steps", training.warmup_steps);
  visit("repeated_steps", training.repeated_steps);
  visit("unrecorded_steps", training.unrecorded_steps);
  visit("unrecorded_until", training.unrecorded_until);
  visit("weights_checksum", training.weights_checksum);
}

template <class Record>
auto column_writer(const h5::Group& table, const std::vector<Record>& records) {
  return [&]<class T>(const std::string& name, T Record::*member) {
    std::vector<T> column;
    column.reserve(records.size());
    for (const Record& record : records) column.push_back(record.*member);
    table.write(name, column);
  };
}

void write_map(const h5::Group& group, const std::string& name, const TextMap& map) {
  Texts pairs;
  for (const auto& [key, value] : map) pairs.insert(pairs.end(), {key, value});
  group.write<std::string>(name, pairs, {length(map), 2});
}

void write_cases(const h5::Group& table, const std::vector<BenchCase>& cases, std::int64_t ranks) {
  case_columns(column_writer(table, cases));
  std::set<std::string> keys;
  std::size_t values = 0;
  for (const BenchCase& item : cases) {
    for (const auto& setting : item.settings) keys.insert(setting.first);
    values += item.seconds.size();
  }
  Texts settings;
  std::vector<std::int64_t> first_rows{0};
  std::vector<float> seconds;
  seconds.reserve(values);
  for (const BenchCase& item : cases) {
    for (const std::string& key : keys) settings.push_back(item.settings.contains(key) ? item.settings.at(key) : "");
    if (length(item.seconds) % ranks != 0) {
      throw bad_input("the case {} has {} times for {} ranks", item.name, item.seconds.size(), ranks);
    }
    seconds.insert(seconds.end(), item.seconds.begin(), item.seconds.end());
    first_rows.push_back(length(seconds) / ranks);
  }
  table.write("setting_names", Texts(keys.begin(), keys.end()));
  table.write<std::string>("settings", settings, {length(cases), length(keys)});
  table.write("first_row", first_rows);
  table.write<float>("seconds", seconds, {first_rows.back(), ranks});
  if (std::all_of(cases.begin(), cases.end(), [](const BenchCase& item) { return item.partners.empty(); })) return;
  std::vector<std::int32_t> partners;
  for (const BenchCase& item : cases) {
    const std::size_t row_end = partners.size() + ranks;
    partners.insert(partners.end(), item.partners.begin(), item.partners.end());
    partners.resize(row_end, -1);
  }
  table.write<std::int32_t>("partners", partners, {length(cases), ranks});
}

void write_evaluations(const h5::Group& table, const std::vector<Evaluation>& evaluations) {
  std::vector<std::int64_t> steps;
  Texts metrics;
  std::vector<double> values;
  for (const Evaluation& evaluation : evaluations) {
    for (const auto& [metric, value] : evaluation.metrics) {
      steps.push_back(evaluation.step);
      metrics.push_back(metric);
      values.push_back(value);
    }
  }
  table.write("step", steps);
  table.write("metric", metrics);
  table.write("value", values);
}

void write_training(const h5::Group& group, const TrainingRecord& training, std::int64_t ranks) {
  training_attributes(training, [&](const std::string& name, const auto& value) { group.set_attribute(name, value); });
  write_map(group, "settings", training.settings);
  const std::int64_t steps = length(training.learning_rate);
  group.write("phase_names", phase_names());
  group.write<float>("phase_seconds", training.phase_seconds, {steps, ranks, phase_count});
  group.write<std::int32_t>("samples", training.samples, {steps, ranks});
  group.write<float>("loss", training.loss, {steps, ranks});
  group.write<float>("accuracy", training.accuracy, {steps, ranks});
  group.write<float>("learning_rate", training.learning_rate, {steps});
  group.write<std::uint8_t>("exchanged", training.exchanged, {steps});
  group.write("step_ends", training.step_ends);
  group.write("bucket_bytes", training.bucket_bytes);
  group.write("bucket_ready", training.bucket_ready);
  epoch_columns(column_writer(group.create("epochs"), training.epochs));
  write_evaluations(group.create("evaluations"), training.evaluations);
  const auto& [side, pixels, labels] = training.sample_images;
  if (labels.empty()) return;
  group.write<std::uint8_t>("sample_images", pixels, {length(labels), side, side});
  group.write("sample_labels", labels);
}

void write_generation(const h5::Group& group, const Generation& generation) {
  const auto ranks = static_cast<std::int64_t>(generation.timed_ranks());
  if (ranks == 0) throw bad_input("a generation of a run needs at least one rank");
  group.set_attribute("started", generation.started);
  group.set_attribute<std::uint8_t>("oversubscribed", generation.oversubscribed);
  rank_columns(column_writer(group.create("ranks"), generation.ranks));
  if (!generation.findings.empty()) finding_columns(column_writer(group.create("findings"), generation.findings));
  if (!generation.cases.empty()) write_cases(group.create("cases"), generation.cases, ranks);
  if (generation.training) write_training(group.create("training"), *generation.training, ranks);
}

// A group that is being read. It looks at a dataset's shape before it takes memory for the values.
struct Source {
  h5::Group group;
  const Path& file;
  std::string path;  // ends in a slash

  Source open(const std::string& name) const { return {group.open(name), file, path + name + "/"}; }

  Error damaged(const std::string& name, std::string_view fault) const {
    return bad_input("{}: the run file is damaged: {}{} {}", file.string(), path, name, fault);
  }

  std::int64_t rows(const std::string& name) const {
    const Shape shape = group.shape(name);
    return shape.empty() ? 0 : shape[0];
  }

  template <class T>
  std::vector<T> read(const std::string& name, Shape expected) const {
    const Shape shape = group.shape(name);
    if (expected[0] == any_extent) expected[0] = shape.empty() ? 1 : shape[0];
    if (shape != expected) {
      throw damaged(name, fmt::format("has the shape {}, and should have {}", to_string(shape), to_string(expected)));
    }
    return group.read<T>(name);
  }

  std::vector<float> read_seconds(const std::string& name, const Shape& expected) const {
    std::vector<float> seconds = read<float>(name, expected);
    // A phase that is a difference of two others may have been rounded to just under zero.
    if (!std::all_of(seconds.begin(), seconds.end(), [](float time) { return time > -1e-6 && std::isfinite(time); })) {
      throw damaged(name, "holds a time that is negative or not finite");
    }
    return seconds;
  }

  TextMap read_map(const std::string& name) const {
    const Texts pairs = read<std::string>(name, {any_extent, 2});
    TextMap map;
    for (std::size_t i = 0; i < pairs.size(); i += 2) map[pairs[i]] = pairs[i + 1];
    return map;
  }
};

// The first column sets the number of records.
template <class Record>
auto column_reader(const Source& table, std::vector<Record>& records) {
  return [&, rows = any_extent]<class T>(const std::string& name, T Record::*member) mutable {
    std::vector<T> column = table.read<T>(name, {rows});
    rows = length(column);
    records.resize(column.size());
    for (std::size_t i = 0; i < column.size(); ++i) records[i].*member = std::move(column[i]);
  };
}

void read_partners(const Source& table, std::int64_t ranks, std::vector<BenchCase>& cases) {
  const auto partners = table.read<std::int32_t>("partners", {length(cases), ranks});
  if (std::any_of(partners.begin(), partners.end(), [&](auto rank) { return rank < -1 || rank >= ranks; })) {
    throw table.damaged("partners", "names a rank that does not exist");
  }
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto row = std::span(partners).subspan(i * ranks, ranks);
    if (std::count(row.begin(), row.end(), -1) < ranks) cases[i].partners.assign(row.begin(), row.end());
  }
}

std::vector<BenchCase> read_cases(const Source& table, std::int64_t ranks) {
  std::vector<BenchCase> cases;
  case_columns(column_reader(table, cases));
  const Texts keys = table.read<std::string>("setting_names", {any_extent});
  const Texts settings = table.read<std::string>("settings", {length(cases), length(keys)});
  const auto first_rows = table.read<std::int64_t>("first_row", {length(cases) + 1});
  if (first_rows[0] != 0 || !std::is_sorted(first_rows.begin(), first_rows.end())) {
    throw table.damaged("first_row", "does not rise from 0");
  }
  const std::vector<float> seconds = table.read_seconds("seconds", {first_rows.back(), ranks});
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].bytes < 0 || cases[i].wrong < 0) throw table.damaged("", "holds a negative count");
    for (std::size_t key = 0; key < keys.size(); ++key) {
      const std::string& value = settings[i * keys.size() + key];
      if (!value.empty()) cases[i].settings[keys[key]] = value;
    }
    cases[i].seconds.assign(seconds.begin() + first_rows[i] * ranks, seconds.begin() + first_rows[i + 1] * ranks);
  }
  if (table.group.has("partners")) read_partners(table, ranks, cases);
  return cases;
}

std::vector<Evaluation> read_evaluations(const Source& table) {
  const auto steps = table.read<std::int64_t>("step", {any_extent});
  const auto metrics = table.read<std::string>("metric", {length(steps)});
  const auto values = table.read<double>("value", {length(steps)});
  std::vector<Evaluation> evaluations;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (i == 0 || steps[i] != steps[i - 1] || evaluations.back().metrics.contains(metrics[i])) {
      evaluations.push_back({steps[i], {}});
    }
    evaluations.back().metrics[metrics[i]] = values[i];
  }
  return evaluations;
}

TrainingRecord read_training(const Source& source, std::int64_t ranks) {
  TrainingRecord training;
  training_attributes(training,
                      [&]<class T>(const std::string& name, T& value) { value = source.group.attribute<T>(name); });
  if (training.first_step < 0 || training.warmup_steps < 0) throw source.damaged("", "holds a negative count");
  training.settings = source.read_map("settings");
  if (source.read<std::string>("phase_names", {phase_count}) != phase_names()) {
    throw source.damaged("phase_names", "does not list the phases of this format version");
  }
  const std::int64_t steps = source.rows("learning_rate");
  training.phase_seconds = source.read_seconds("phase_seconds", {steps, ranks, phase_count});
  training.samples = source.read<std::int32_t>("samples", {steps, ranks});
  training.loss = source.read<float>("loss", {steps, ranks});
  training.accuracy = source.read<float>("accuracy", {steps, ranks});
  training.learning_rate = source.read<float>("learning_rate", {steps});
  training.exchanged = source.read<std::uint8_t>("exchanged", {steps});
  training.step_ends = source.read<double>("step_ends", {source.rows("step_ends") == 0 ? 0 : steps});
  training.bucket_bytes = source.read<std::int64_t>("bucket_bytes", {any_extent});
  training.bucket_ready =
      source.read<float>("bucket_ready", {source.rows("bucket_ready") == 0 ? 0 : length(training.bucket_bytes)});
  epoch_columns(column_reader(source.open("epochs"), training.epochs));
  training.evaluations = read_evaluations(source.open("evaluations"));
  if (source.group.has("sample_labels")) {
    auto& [side, pixels, labels] = training.sample_images;
    const Shape shape = source.group.shape("sample_images");
    side = shape.empty() ? 0 : shape.back();
    labels = source.read<std::uint8_t>("sample_labels", {any_extent});
    pixels = source.read<std::uint8_t>("sample_images", {length(labels), side, side});
  }
  return training;
}

Generation read_generation(const Source& source) {
  Generation generation;
  generation.started = source.group.attribute<std::string>("started");
  generation.oversubscribed = source.group.attribute<std::uint8_t>("oversubscribed") != 0;
  rank_columns(column_reader(source.open("ranks"), generation.ranks));
  const auto ranks = static_cast<std::int64_t>(generation.timed_ranks());
  if (ranks == 0) throw source.damaged("ranks", "is empty");
  if (source.group.has("findings")) finding_columns(column_reader(source.open("findings"), generation.findings));
  if (source.group.has("cases")) generation.cases = read_cases(source.open("cases"), ranks);
  if (source.group.has("training")) generation.training = read_training(source.open("training"), ranks);
  return generation;
}

// `launch` is a Run or an EarlierLaunch.
void write_launch(const h5::Group& group, const auto& launch) {
  group.set_attribute("failure", launch.failure);
  write_map(group, "provenance", launch.provenance);
  write_map(group, "options", launch.options);
  write_map(group, "environment", launch.environment);
}

void read_launch(const Source& source, auto& launch) {
  launch.failure = source.group.attribute<std::string>("failure");
  launch.provenance = source.read_map("provenance");
  launch.options = source.read_map("options");
  launch.environment = source.read_map("environment");
}

std::string format_of(const h5::Group& root) {
  try {
    return root.attribute<std::string>("format");
  } catch (const Error&) {
    return "";  // other programs' files have no such attribute, or one that is not text
  }
}

}  // namespace

void write_run(const Path& path, const Run& run) {
  h5::write_file(path, [&](const h5::Group& root) {
    root.set_attribute("format", std::string(run_format_name));
    root.set_attribute("format_version", run_format_version);
    root.set_attribute<std::uint8_t>("completed", run.completed);
    write_launch(root, run);
    root.write("marks", run.marks);
    root.write("warnings", run.warnings);
    if (!run.interruptions.empty())
      interruption_columns(column_writer(root.create("interruptions"), run.interruptions));
    const h5::Group generations = root.create("generations");
    for (std::size_t i = 0; i < run.generations.size(); ++i) {
      write_generation(generations.create(std::to_string(i)), run.generations[i]);
    }
    for (std::size_t i = 0; i < run.earlier_launches.size(); ++i) {
      const h5::Group group = root.create(fmt::format("earlier_launches/{}", i));
      group.set_attribute("end_generation", run.earlier_launches[i].end_generation);
      write_launch(group, run.earlier_launches[i]);
    }
  });
}

Run read_run(const Path& path) {
  const Source root{h5::open_file(path), path, "/"};
  if (const std::string format = format_of(root.group); format != run_format_name) {
    throw bad_input("{} is not a gradgauge run file{}", path.string(),
                    format.empty() ? "" : fmt::format(": its format is '{}'", format));
  }
  if (const auto version = root.group.attribute<std::int64_t>("format_version"); version != run_format_version) {
    throw bad_input("{} has format version {}, and this gradgauge reads version {}{}", path.string(), version,
                    run_format_version, version > run_format_version ? ": use a newer gradgauge" : "");
  }
  Run run;
  run.completed = root.group.attribute<std::uint8_t>("completed") != 0;
  read_launch(root, run);
  run.marks = root.read<std::string>("marks", {any_extent});
  run.warnings = root.read<std::string>("warnings", {any_extent});
  const Source generations = root.open("generations");
  const std::size_t count = generations.group.children().size();
  for (std::size_t i = 0; i < count; ++i) {
    run.generations.push_back(read_generation(generations.open(std::to_string(i))));
  }
  if (root.group.has("interruptions"))
    interruption_columns(column_reader(root.open("interruptions"), run.interruptions));
  for (const Interruption& interruption : run.interruptions) {
    if (interruption.generation < 0 || interruption.generation > length(run.generations)) {
      throw root.damaged("interruptions", "names a generation that does not exist");
    }
  }
  for (int i = 0; root.group.has(fmt::format("earlier_launches/{}", i)); ++i) {
    const Source source = root.open(fmt::format("earlier_launches/{}", i));
    read_launch(source, run.earlier_launches.emplace_back(
                            EarlierLaunch{source.group.attribute<std::int64_t>("end_generation")}));
  }
  return run;
}

bool is_run_file(const Path& path) { return format_of(h5::open_file(path)) == run_format_name; }

}  // namespace gradgauge
