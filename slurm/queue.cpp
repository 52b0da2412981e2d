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
  return jobs.empty() || jobs.back().cluster.empty() ? "" : " --clusters=" + shell_quoted(jobs.back().cluster);
}

// A user's SQUEUE_ variables could filter the jobs out, which would look like their end.
// %A is the plain id, also of a heterogeneous job, whose %i is 12+0.
std::string squeue_command(std::string_view format, const std::vector<QueuedJob>& jobs) {
  return fmt::format(
      "unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS; "
      "squeue --noheader --all --states=all --sort=i --format='%A {}'{}",
      format, cluster_option(jobs));
}

std::map<std::string, std::string> states_by_id(const std::string& answer) {
  std::map<std::string, std::string> states;
  std::istringstream lines(answer);
  for (std::string id, state; lines >> id && std::getline(lines >> std::ws, state);) states[id] = state;
  return states;
}

}  // namespace

std::optional<QueuedJob> job_in_answer(const std::string& name, const std::string& answer) {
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

QueuedJob submit(const std::string& job, const std::vector<QueuedJob>& after, const Site& site,
                 const OutputFolder& folder) {
  // A user's SBATCH_ variables would win over the script's lines.
  std::string command =
      "unset SBATCH_ARRAY_INX SBATCH_ERROR SBATCH_JOB_NAME SBATCH_NO_REQUEUE SBATCH_OPEN_MODE SBATCH_REQUEUE "
      "SBATCH_SIGNAL SBATCH_TIMELIMIT SBATCH_WAIT";
  if (site.gpus_per_node > 0) command += " SBATCH_GPUS_PER_NODE";
  if (!site.partition.empty()) command += " SBATCH_PARTITION";
  if (!site.account.empty()) command += " SBATCH_ACCOUNT";
  command += "; sbatch --parsable --chdir=" + shell_quoted(folder.root.string()) +
             " --output=" + shell_quoted(log_pattern(job, folder));
  if (!after.empty()) command += " --dependency=afterany:" + ids_of(after, ":");
  const Path script = OutputFolder::script(job, Launcher::slurm);
  const ShellResult answer = run_shell(command + " " + shell_quoted((folder.root / script).string()));
  if (answer.status == 127) throw bad_input("sbatch was not found. To run on this machine, add --local");
  const auto queued = job_in_answer(job, answer.output);
  if (answer.status != 0 || !queued) throw bad_input("Slurm refused the job {}:\n{}", job, answer.output);
  return *queued;
}

// Slurm uses an id again after a while, so a job is told by its working folder.
std::vector<ListedJob> jobs_working_in(const OutputFolder& folder, const std::vector<QueuedJob>& submitted) {
  const ShellResult answer = run_shell(squeue_command("%T %j|%r|%Z", submitted));
  if (answer.status != 0) throw Error(ExitCode::stalled, "squeue does not answer: " + answer.output);
  const std::string root = folder.root.string();
  const std::string ending = "|" + root.substr(0, root.find('\n'));
  std::vector<ListedJob> jobs;
  std::istringstream lines(answer.output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.ends_with(ending)) continue;
    ListedJob& listed = jobs.emplace_back();
    std::istringstream fields(line);
    std::getline(fields >> listed.job.id >> listed.state >> std::ws, listed.job.name, '|');
    std::getline(fields, listed.reason, '|');
    if (!submitted.empty()) listed.job.cluster = submitted.back().cluster;
    for (const QueuedJob& job : submitted) {
      if (job.id == listed.job.id) listed.job = job;  // a site's sbatch lines may have renamed it
    }
  }
  return jobs;
}

std::string cancel_command(const std::vector<QueuedJob>& jobs) {
  return fmt::format("scancel{} {}", cluster_option(jobs), ids_of(jobs, " "));
}

void wait_for(const std::vector<QueuedJob>& jobs,
              const std::function<void(const QueuedJob&, const std::string& state)>& ended) {
  const std::string command = squeue_command("%T", jobs) + " --jobs=" + ids_of(jobs, ",");
  std::vector<QueuedJob> waiting = jobs;
  const double start = now();
  for (double answered = start; !waiting.empty();) {
    // Quick for a short campaign, and light on the controller for a long one.
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp((now() - start) / 30, 0.5, 60.0)));
    const ShellResult answer = run_shell(command);
    // Asked for a single job, squeue fails once Slurm has forgotten it.
    if (answer.status != 0 && answer.output.find("Invalid job id") == std::string::npos) {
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
