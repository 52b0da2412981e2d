#include "slurm/queue.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <sstream>
#include <thread>

#include "core/clock.hpp"
#include "core/error.hpp"
#include "slurm/job_script.hpp"
#include "slurm/shell.hpp"

namespace gradgauge {
namespace {

constexpr double longest_silence_seconds = 900;  // a controller that restarts is back sooner

std::string ids_of(const std::vector<QueuedJob>& jobs, const char* separator) {
  std::string text;
  for (const QueuedJob& job : jobs) text.append(text.empty() ? "" : separator).append(job.id);
  return text;
}

std::string cluster_option(const std::vector<QueuedJob>& jobs) {
  return jobs.front().cluster.empty() ? "" : " --clusters=" + shell_quoted(jobs.front().cluster);
}

// sbatch answers ID or ID;CLUSTER, on a line among any notices of the site's.
std::optional<QueuedJob> find_job(const std::string& name, const std::string& answer) {
  std::optional<QueuedJob> job;
  std::istringstream lines(answer);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t digits = std::min(line.find_first_not_of("0123456789"), line.size());
    if (digits == 0 || (digits < line.size() && line[digits] != ';')) continue;
    job = {name, line.substr(0, digits), line.substr(std::min(digits + 1, line.size()))};
  }
  return job;
}

bool has_ended(const std::string& state) {
  constexpr std::array<std::string_view, 10> final_states{"",          "BOOT_FAIL", "CANCELLED", "COMPLETED",
                                                          "DEADLINE",  "FAILED",    "NODE_FAIL", "OUT_OF_MEMORY",
                                                          "PREEMPTED", "TIMEOUT"};
  return std::find(final_states.begin(), final_states.end(), state) != final_states.end();
}

std::map<std::string, std::string> states_by_id(const std::string& answer) {
  std::map<std::string, std::string> states;
  std::istringstream lines(answer);
  for (std::string id, state; lines >> id && std::getline(lines >> std::ws, state);) states[id] = state;
  return states;
}

}  // namespace

QueuedJob submit(const std::string& job, const std::vector<QueuedJob>& after, const Site& site,
                 const OutputFolder& folder) {
  // A user's SBATCH_ variables would win over the script's lines.
  std::string command = "unset SBATCH_JOB_NAME SBATCH_ERROR SBATCH_TIMELIMIT SBATCH_WAIT";
  if (!site.partition.empty()) command += " SBATCH_PARTITION";
  if (!site.account.empty()) command += " SBATCH_ACCOUNT";
  command += "; sbatch --parsable --chdir=" + shell_quoted(folder.root.string()) +
             " --output=" + shell_quoted(log_pattern(job, folder));
  if (!after.empty()) command += " --dependency=afterany:" + ids_of(after, ":");
  const Path script = OutputFolder::script(job, Launcher::slurm);
  const ShellResult answer = run_shell(command + " " + shell_quoted((folder.root / script).string()));
  if (answer.status == 127) throw bad_input("sbatch was not found. To run on this machine, add --local");
  const auto queued = find_job(job, answer.output);
  if (answer.status != 0 || !queued) throw bad_input("Slurm refused the job {}:\n{}", job, answer.output);
  return *queued;
}

std::string cancel_command(const std::vector<QueuedJob>& jobs) {
  return fmt::format("scancel{} {}", cluster_option(jobs), ids_of(jobs, " "));
}

void wait_for(const std::vector<QueuedJob>& jobs,
              const std::function<void(const QueuedJob&, const std::string& state)>& ended) {
  // A user's SQUEUE_ variables could filter the jobs out, which would look like their end.
  // %A is the plain id, also of a heterogeneous job, whose %i is 12+0.
  const std::string command = fmt::format(
      "unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS; "
      "squeue --noheader --all --states=all --format='%A %T'{} --jobs={}",
      cluster_option(jobs), ids_of(jobs, ","));
  std::vector<QueuedJob> waiting = jobs;
  const double start = now();
  for (double answered = start; !waiting.empty();) {
    // Quick for a short campaign, and light on the controller for a long one.
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp((now() - start) / 30, 0.5, 60.0)));
    const ShellResult answer = run_shell(command);
    if (answer.status != 0) {
      if (answer.status != 127 && now() - answered < longest_silence_seconds) continue;
      throw Error(ExitCode::stalled, "squeue does not answer. The jobs are left in the queue:\n" + answer.output);
    }
    answered = now();
    auto states = states_by_id(answer.output);
    std::erase_if(waiting, [&](const QueuedJob& job) {
      if (!has_ended(states[job.id])) return false;
      ended(job, states[job.id]);
      return true;
    });
  }
}

}  // namespace gradgauge
