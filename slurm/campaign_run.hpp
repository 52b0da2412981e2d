// Carries a campaign out, telling standard output how it goes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "slurm/campaign.hpp"
#include "slurm/queue.hpp"
#include "slurm/site.hpp"

namespace gradgauge {

class CampaignRun {
 public:
  // Writes nothing. Throws if the campaign cannot be expanded, or if the folder is in use.
  CampaignRun(const Campaign& campaign, Site site, Launcher launcher, const Path& folder);

  void print_plan() const;

  // Makes the output folder, with the job scripts and a copy of each source under the name given.
  void write_scripts(const std::map<std::string, Path>& sources);

  // The launches one after another, then the report. Throws at the end if any of them failed.
  void run_locally();

  // Queues the launches, and the report behind them. If Slurm takes none, the output folder is emptied again.
  void submit_all();

  // After submit_all(). Throws at the end if any job failed.
  void wait();

 private:
  void enqueue(const std::string& job, const std::vector<QueuedJob>& after);
  void record_end(const std::string& job, const std::string& state, const std::string& detail);
  void conclude() const;

  Site site_;
  Launcher launcher_;
  OutputFolder folder_;
  std::vector<LaunchJob> launches_;
  bool made_root_ = false;
  std::vector<Path> written_;  // in the output folder, by write_scripts()
  std::vector<QueuedJob> queued_;
  std::size_t ended_ = 0;
  std::vector<std::string> failures_;
  ExitCode code_ = ExitCode::done;
};

}  // namespace gradgauge
