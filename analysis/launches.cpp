#include "analysis/launches.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/conditions.hpp"
#include "analysis/wording.hpp"
#include "core/checksum.hpp"
#include "core/error.hpp"
#include "store/file_format.hpp"
#include "store/run_file.hpp"

namespace gradgauge {
namespace {

namespace fs = std::filesystem;

// A UUID reads GPU-xxxxxxxx-..., or MIG-... for a slice of a card.
std::string gpu_model(const std::string& gpu) {
  std::string model = gpu.substr(0, std::min(gpu.rfind("GPU-"), gpu.rfind("MIG-")));
  model.erase(model.find_last_not_of(" ,([") + 1);
  return model;
}

// Two launches never have the same timings to the last bit, so an equal fingerprint means a copy.
std::string fingerprint(const Launch& launch) {
  Checksum sum;
  const auto add = [&](const std::string& text) { sum.add(text.c_str(), text.size() + 1); };
  add(launch.started);
  add(launch.failure);
  for (const auto& entry : launch.provenance) add(entry.second);
  for (const std::string& host : launch.hosts) add(host);
  for (const BenchSummary& summary : launch.cases) add(json_line(summary));
  for (const TrainingSummary& summary : launch.trainings) add(json_line(summary));
  return sum.hex();
}

// The generations that trained, in groups of one layout, workload, data and settings.
std::vector<std::vector<const Generation*>> trainings_alike(const Run& run) {
  std::vector<std::vector<const Generation*>> groups;
  std::map<std::tuple<Layout, bool, std::string, std::string, TextMap>, std::size_t> places;
  for (const Generation& generation : run.generations) {
    if (!generation.training) continue;
    const TrainingRecord& training = *generation.training;
    const auto [place, is_new] = places.try_emplace({layout_of(generation), generation.oversubscribed,
                                                     training.workload, training.data_checksum, training.settings},
                                                    groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&generation);
  }
  return groups;
}

// Those belong beside run files. Any other HDF5 file may be a run file that is damaged past recognition.
bool is_snapshot_or_clicks(const Path& file) {
  const std::string format = format_name_of(h5::open_file(file));
  return format == snapshot_format.name || format == click_format.name;
}

class Search {
 public:
  void visit(const Path& path, bool named) {
    try {
      const bool is_folder = fs::is_directory(path);
      if (!named && !is_folder && path.extension() != ".h5" && path.extension() != ".hdf5") return;
      if (!is_folder && fs::exists(path) && !fs::is_regular_file(path)) {
        throw bad_input("{} is neither a file nor a folder", path.string());
      }
      if (!visited_.insert(fs::canonical(path)).second) return;
      if (is_folder) {
        visit_folder(path);
      } else if (named || !is_snapshot_or_clicks(path)) {
        Launch launch = summarise_launch(path.lexically_normal().string(), read_run(path));
        if (fingerprints_.insert(fingerprint(launch)).second) found.read.push_back(std::move(launch));
      }
    } catch (const fs::filesystem_error& error) {
      found.unreadable.push_back({path.string(), fmt::format("{}: {}", path.string(), error.code().message())});
    } catch (const Error& error) {
      found.unreadable.push_back({path.string(), error.what()});
    } catch (const std::exception& error) {
      found.unreadable.push_back({path.string(), fmt::format("{}: {}", path.string(), message_of(error))});
    }
  }

  Launches found;

 private:
  void visit_folder(const Path& folder) {
    std::vector<Path> entries{fs::directory_iterator(folder), fs::directory_iterator()};
    std::sort(entries.begin(), entries.end());
    for (const Path& entry : entries) {
      if (!entry.filename().string().starts_with('.')) visit(entry, false);
    }
  }

  std::set<Path> visited_;
  std::set<std::string> fingerprints_;
};

}  // namespace

Launch summarise_launch(std::string file, const Run& run) {
  Launch launch{.file = std::move(file),
                .started = run.generations.empty() ? "" : run.generations.front().started,
                .completed = run.completed,
                .failure = run.failure,
                .run_marks = {run.marks.begin(), run.marks.end()},
                .provenance = run.provenance,
                .options = run.options,
                .environment = run.environment,
                .warnings = run.warnings};
  launch.system.cluster = launch.origin("slurm_cluster");
  launch.system.build = joined({launch.origin("version"), launch.origin("commit")});
  // A file that several builds or clusters wrote is a system of its own.
  for (const EarlierLaunch& earlier : run.earlier_launches) {
    for (const auto& [key, name] :
         {std::pair("slurm_cluster", &launch.system.cluster), {"commit", &launch.system.build}}) {
      const std::string value = value_of(earlier.provenance, key);
      if (name->find(value) == std::string::npos) *name += ", and earlier " + value;
    }
  }
  Marks ending;
  if (!run.completed || !run.failure.empty()) ending.insert(run.failure.empty() ? "partial" : "failed");
  launch.marks = united(launch.run_marks, ending);
  const auto keep = [&](auto& results, auto result) {
    result.marks = united(result.marks, ending);
    launch.marks = united(launch.marks, result.marks);
    results.push_back(std::move(result));
  };

  std::set<std::string> hosts;
  for (const Generation& generation : run.generations) {
    launch.layouts.push_back(layout_of(generation));
    for (const RankRecord& rank : generation.ranks) {
      if (hosts.insert(rank.host).second) launch.hosts.push_back(rank.host);
      launch.system.cpus.insert(rank.cpu);
      launch.system.libraries.insert(rank.libraries);
      if (!rank.gpu.empty()) launch.system.gpus.insert(gpu_model(rank.gpu));
    }
    for (const BenchCase& measured : generation.cases) keep(launch.cases, summarise(run, generation, measured));
    launch.findings.insert(launch.findings.end(), generation.findings.begin(), generation.findings.end());
    for (Survey& survey : survey_nodes(generation)) {
      survey.marks = launch.run_marks;
      if (generation.oversubscribed) survey.marks.insert("oversubscribed");
      keep(launch.surveys, std::move(survey));
    }
  }
  for (const std::vector<const Generation*>& alike : trainings_alike(run)) {
    std::vector<const TrainingRecord*> records;
    records.reserve(alike.size());
    for (const Generation* generation : alike) records.push_back(&*generation->training);
    keep(launch.trainings, summarise(run, *alike.front(), records));
  }
  launch.recovery = recovery_of(run);
  return launch;
}

Launches read_launches(const std::vector<Path>& paths) {
  Search search;
  for (const Path& path : paths) search.visit(path, true);
  return std::move(search.found);
}

}  // namespace gradgauge
