// Finding run files, and keeping of each only what a report needs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/node_survey.hpp"
#include "analysis/recovery.hpp"
#include "analysis/summary.hpp"
#include "core/files.hpp"

namespace gradgauge {

// The hardware and software of a launch. Launches on different systems are never pooled.
struct System {
  std::string cluster;
  std::string build;  // gradgauge's version and commit
  std::set<std::string> cpus;
  std::set<std::string> gpus;  // models
  std::set<std::string> libraries;
  bool operator==(const System&) const = default;
};

// One run file.
struct Launch {
  std::string file;
  std::string started;
  bool completed = false;
  std::string failure;
  Marks marks;      // of all its results
  Marks run_marks;  // those that say what kind of run it was, such as "simulated"
  TextMap provenance;
  TextMap options;
  TextMap environment;
  std::vector<std::string> warnings;
  std::vector<std::string> hosts;  // in the order of the ranks, each once
  std::vector<Layout> layouts;     // one for each generation
  System system;
  std::vector<BenchSummary> cases;
  std::vector<TrainingSummary> trainings;  // generations that differ in nothing but their hosts share one
  std::optional<Recovery> recovery;
  std::vector<Finding> findings;
  std::vector<Survey> surveys;

  std::string origin(const std::string& key) const { return provenance.contains(key) ? provenance.at(key) : ""; }
};

struct Unreadable {
  std::string file;
  std::string message;  // names the file
};

struct Launches {
  std::vector<Launch> read;
  std::vector<Unreadable> unreadable;
};

Launch summarise_launch(std::string file, const Run& run);

// Reads the files, and the *.h5 and *.hdf5 files anywhere below the folders, one at a time. In a folder, hidden names,
// snapshots and click data are passed over. A launch counts once, however many names and copies it has.
Launches read_launches(const std::vector<Path>& paths);

}  // namespace gradgauge
