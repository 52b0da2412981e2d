#include "analysis/json.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/conditions.hpp"
#include "analysis/feeding.hpp"
#include "analysis/json_values.hpp"
#include "analysis/scaling.hpp"
#include "analysis/study.hpp"
#include "analysis/wording.hpp"

namespace gradgauge {
namespace {

// Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite null.
std::string text_of(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json median_or_null(const std::optional<Estimate>& estimate) { return estimate ? Json(estimate->median) : Json(); }

Json common_fields(const std::string& case_name, const Result& result) {
  Json object{{"case", case_name}, {"ranks", result.layout.ranks}, {"nodes", result.layout.nodes}};
  for (const char* field : {"ms", "interval_ms", "confidence", "mean_ms"}) object[field] = nullptr;
  if (result.timing) {
    const Estimate ms = scaled(result.timing->seconds, 1e3);
    object["ms"] = ms.median;
    object["mean_ms"] = result.timing->mean_seconds * 1e3;
    if (ms.has_interval()) {
      object["interval_ms"] = {ms.low, ms.high};
      object["confidence"] = ms.confidence;
    }
  }
  if (result.layout.data_workers() > 0) object["data_workers"] = result.layout.data_workers();
  object["marks"] = result.marks;
  object["name"] = result.name;
  object["settings"] = result.settings;
  return object;
}

Json object_of(const BenchSummary& summary) {
  Json object = common_fields(summary.case_name, summary);
  object["algbw"] = median_or_null(summary.algbw());
  object["busbw"] = median_or_null(summary.busbw());
  object["skew_ms"] = summary.timing ? Json(summary.skew_seconds * 1e3) : Json();
  object["wrong"] = summary.wrong;
  object["bytes"] = summary.bytes;
  object["tensors"] = summary.tensors;
  object["buckets"] = summary.buckets;
  object["iterations"] = summary.iterations;
  if (summary.is_pipeline()) object["images_per_s"] = median_or_null(summary.images_per_second());
  return object;
}

Json object_of(const TrainingSummary& summary) {
  Json object = common_fields(summary.workload, summary);
  object["steps"] = summary.steps;
  object["samples_per_s"] = median_or_null(summary.samples_per_second());
  object["flop_per_s_per_rank"] = or_null(summary.flops_per_worker());
  object["phases_ms"] = nullptr;
  for (std::size_t phase = 0; summary.timing && phase < phase_count; ++phase) {
    object["phases_ms"][std::string(name_of(static_cast<Phase>(phase)))] = summary.phase_seconds[phase] * 1e3;
  }
  object["loss"] = or_null(summary.loss);
  object["weights_checksum"] = summary.weights_checksum.empty() ? Json() : Json(summary.weights_checksum);
  object["data"] = summary.data_name;
  object["data_checksum"] = summary.data_checksum;
  for (const auto& [metric, value] : summary.final_metrics()) object.emplace(metric, value);
  return object;
}

template <class Summary>
Json pooled_object_of(const Point<Summary>& point) {
  Json object = object_of(point);
  object["system"] = point.conditions.at("system");
  object["files"] = point.files;
  object["sample_kind"] = point.sample_kind;
  object["sample_count"] = point.timing ? point.timing->seconds.samples : 0;
  return object;
}

Json object_of(const Feeding& feeding) {
  return {{"bound", or_null(feeding.is_input_bound())},
          {"wait_share", feeding.wait_share},
          {"lost_share", or_null(feeding.lost_share)},
          {"predicted_samples_per_s", or_null(feeding.wanted_rate)},
          {"predicted_workers", or_null(feeding.workers_needed())},
          {"worker_images_per_s", or_null(feeding.worker_rate)},
          {"worker_threads", feeding.worker_threads},
          {"basis", feeding.basis},
          {"marks", feeding.marks}};
}

Json object_of(const ScalingCurve& curve) {
  Json points = Json::array();
  for (const ScalingPoint& point : curve.points) {
    points.push_back({{"ranks", point.measured->layout.ranks},
                      {"nodes", point.measured->layout.nodes},
                      {"samples_per_s", median_or_null(point.measured->samples_per_second())},
                      {"speedup", median_or_null(point.speedup)},
                      {"efficiency", median_or_null(point.efficiency)},
                      {"marks", point.marks},
                      {"files", point.measured->files}});
  }
  return {{"case", curve.points.front().measured->workload},
          {"label", curve.label},
          {"scaling", curve.strong ? "strong" : "weak"},
          {"base_ranks", curve.base != nullptr ? Json(curve.base->layout.ranks) : Json()},
          {"points", points}};
}

Json object_of(const Launch& launch, const Study& study) {
  return {{"file", launch.file},
          {"started", launch.started},
          {"completed", launch.completed},
          {"failure", launch.failure},
          {"marks", launch.marks},
          {"system", study.system_name(launch.system)},
          {"hosts", launch.hosts},
          {"warnings", launch.warnings},
          {"provenance", launch.provenance},
          {"recovery", launch.recovery ? recovery_json(*launch.recovery) : Json()}};
}

void add_gbench_rates(Json& row, const BenchSummary& summary, double mean_seconds) {
  row["iterations"] = summary.iterations;
  if (summary.is_pipeline()) {
    row["items_per_second"] = static_cast<double>(summary.tensors) * summary.layout.workers / mean_seconds;
  }
  if (summary.algbw()) row["bytes_per_second"] = static_cast<double>(summary.bytes) / mean_seconds;
}

void add_gbench_rates(Json& row, const TrainingSummary& summary, double mean_seconds) {
  row["iterations"] = summary.steps;
  row["items_per_second"] = summary.samples_per_step / mean_seconds;
}

template <class Summary>
void add_gbench_family(const std::string& name, const Selection<Summary>& repetitions, Json& rows) {
  const std::size_t family = rows.empty() ? 0 : rows.back().at("family_index").get<std::size_t>() + 1;
  for (std::size_t index = 0; index < repetitions.size(); ++index) {
    const Summary& summary = *repetitions[index];
    Json row{{"name", name},
             {"family_index", family},
             {"per_family_instance_index", 0},
             {"run_name", name},
             {"run_type", "iteration"},
             {"repetitions", repetitions.size()},
             {"repetition_index", index},
             {"threads", 1}};
    const double seconds = summary.timing.value_or(Timing{}).mean_seconds;
    row["real_time"] = seconds * 1e6;
    row["cpu_time"] = seconds * 1e6;
    row["time_unit"] = "us";
    add_gbench_rates(row, summary, seconds);
    if (!summary.marks.empty()) row["label"] = listed(summary.marks);
    rows.push_back(std::move(row));
  }
}

// Rows of one name are repetitions to compare.py, so a name holds the layout. Where it would still stand for points of
// different conditions, it also holds what tells them apart.
template <class Summary>
void add_gbench_rows(const std::vector<Point<Summary>>& points, Json& rows, Json& left_out) {
  using P = Point<Summary>;
  const auto name_of_point = [](const P& point) {
    const Layout& layout = point.layout;
    std::string name = fmt::format("{}/ranks:{}/nodes:{}", point.name, layout.ranks, layout.nodes);
    if (layout.ranks_per_node.size() > 1) name += "/layout:" + uneven_layout(layout);
    return name;
  };
  // compare.py fails on a row without a time, and would take a time of 0 for a gain.
  for (const P& point : points) {
    if (!point.timing) left_out.push_back(name_of_point(point) + bracketed(point.marks));
  }
  const Selection<P> timed = select_if(select_all(points), [](const P& point) { return point.timing.has_value(); });
  for (const Selection<P>& namesakes : group_by(timed, name_of_point)) {
    std::vector<TextMap> identities;
    for (const P* point : namesakes) {
      identities.push_back(point->conditions);
      if constexpr (std::is_same_v<Summary, BenchSummary>) identities.back()["bytes"] = std::to_string(point->bytes);
    }
    std::map<std::string, Selection<Summary>> families;
    for (std::size_t i = 0; i < namesakes.size(); ++i) {
      std::string name = name_of_point(*namesakes[i]);
      for (const auto& [key, value] : identities[i]) {
        const auto differs = [&, &at = key, &own = value](const TextMap& other) { return value_of(other, at) != own; };
        if (!value.empty() && std::any_of(identities.begin(), identities.end(), differs)) {
          name += fmt::format("/{}:{}", key, value);
        }
      }
      for (const Summary& repeat : namesakes[i]->repeats) families[name].push_back(&repeat);
    }
    for (const auto& [name, repetitions] : families) add_gbench_family(name, repetitions, rows);
  }
}

}  // namespace

std::string valid_utf8(const std::string& text) { return Json::parse(text_of(text)).get<std::string>(); }

std::string report_json(const Study& study, const Questions& questions) {
  Json report{{"format", "gradgauge-report"}, {"format_version", 1}, {"answers", answers_json(study, questions)}};
  for (const char* list : {"results", "scaling", "systems", "files", "unreadable"}) report[list] = Json::array();
  for (const BenchPoint& point : study.cases) report["results"].push_back(pooled_object_of(point));
  for (const TrainingPoint& point : study.trainings) {
    Json& result = report["results"].emplace_back(pooled_object_of(point));
    result["input"] = point.timing ? object_of(judge_feeding(study, point)) : Json();
  }
  for (const auto& workload : by_workload(study)) {
    for (const ScalingCurve& curve : scaling_curves(workload)) report["scaling"].push_back(object_of(curve));
  }
  for (const System& system : study.systems) {
    report["systems"].push_back({{"name", study.system_name(system)},
                                 {"cluster", system.cluster},
                                 {"gradgauge", system.build},
                                 {"cpus", system.cpus},
                                 {"gpus", system.gpus},
                                 {"libraries", system.libraries}});
  }
  for (const Launch& launch : study.launches.read) report["files"].push_back(object_of(launch, study));
  for (const Unreadable& bad : study.launches.unreadable) {
    report["unreadable"].push_back({{"file", bad.file}, {"message", bad.message}});
  }
  return text_of(report, 2) + "\n";
}

std::string gbench_json(const Study& study) {
  Json context{{"executable", "gradgauge"}};
  if (!study.launches.read.empty()) {
    const Launch& first = study.launches.read.front();
    context["date"] = first.started;
    context["host_name"] = first.hosts.empty() ? "" : first.hosts.front();
  }
  context["method"] = "real_time is the mean over iterations of the slowest rank's time; cpu_time repeats it";
  Json rows = Json::array();
  Json& left_out = context["left_out"] = Json::array();
  add_gbench_rows(study.cases, rows, left_out);
  add_gbench_rows(study.trainings, rows, left_out);
  return text_of({{"context", context}, {"benchmarks", rows}}, 2) + "\n";
}

std::string json_line(const BenchSummary& summary) { return text_of(object_of(summary)); }

std::string json_line(const TrainingSummary& summary) { return text_of(object_of(summary)); }

}  // namespace gradgauge
