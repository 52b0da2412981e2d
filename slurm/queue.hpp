// Slurm, through its commands.
#pragma once

#include <functional>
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

// The command that cancels them all.
std::string cancel_command(const std::vector<QueuedJob>& jobs);

// Polls squeue until no job is pending or running, and calls `ended` once for each. The state, such as TIMEOUT, is
// empty for a job that Slurm has already forgotten.
void wait_for(const std::vector<QueuedJob>& jobs,
              const std::function<void(const QueuedJob&, const std::string& state)>& ended);

}  // namespace gradgauge
