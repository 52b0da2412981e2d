// Slurm, through its commands.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "slurm/campaign.hpp"
#include "slurm/site.hpp"

namespace gradgauge {

struct QueuedJob {
  std::string name;
  std::string id;
  std::string cluster;  // set where the site's sbatch lines send jobs to another cluster
};

// Submits the job's script, to start once all of `after` have ended in any way. Throws with sbatch's own words.
QueuedJob submit(const std::string& job, const std::vector<QueuedJob>& after, const Site& site,
                 const OutputFolder& folder);

// sbatch answers ID or ID;CLUSTER, on a line among any notices of the site's.
std::optional<QueuedJob> job_in_answer(const std::string& name, const std::string& answer);

struct ListedJob {
  QueuedJob job;
  std::string state;   // such as PENDING or TIMEOUT
  std::string reason;  // for that state
};

// The campaign's jobs that Slurm still knows, oldest first, with any that were submitted by hand. Throws if squeue
// fails.
std::vector<ListedJob> jobs_working_in(const OutputFolder& folder, const std::vector<QueuedJob>& submitted);

bool has_ended(const std::string& state);

// The command that cancels them all.
std::string cancel_command(const std::vector<QueuedJob>& jobs);

// Polls squeue until no job is pending or running, and calls `ended` once for each. The state, such as TIMEOUT, is
// empty for a job that Slurm has already forgotten.
void wait_for(const std::vector<QueuedJob>& jobs,
              const std::function<void(const QueuedJob&, const std::string& state)>& ended);

}  // namespace gradgauge
