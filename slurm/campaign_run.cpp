#include "slurm/campaign_run.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "core/clock.hpp"
#include "slurm/job_script.hpp"
#include "slurm/shell.hpp"
#include "slurm/time_limit.hpp"
#include "slurm/verdict.hpp"

namespace gradgauge {
namespace {

namespace fs = std::filesystem;

// At once, also into a pipe: the next line may be hours away.
void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

Path absolute_folder(const Path& folder) {
  const Path path = fs::weakly_canonical(fs::absolute(folder));
  return path.has_filename() ? path : path.parent_path();
}

Error folder_in_use(const OutputFolder& folder) {
  return bad_input("{} exists and is not an empty folder. Results are never overwritten: choose another with --out",
                   folder.root.string());
}

void run_script(const std::string& job, const OutputFolder& folder) {
  run_shell(fmt::format("cd {} && bash {} >>{} 2>&1", shell_quoted(folder.root.string()),
                        shell_quoted(OutputFolder::script(job, Launcher::local).string()),
                        shell_quoted(OutputFolder::log(job).string())));
}

}  // namespace

CampaignRun::CampaignRun(const Campaign& campaign, Site site, Launcher launcher, const Path& folder)
    : site_(std::move(site)),
      launcher_(launcher),
      folder_{absolute_folder(folder)},
      launches_(expand(campaign, site_, launcher_, folder_)) {
  const Path& root = folder_.root;
  if (fs::exists(root) && !(fs::is_directory(root) && fs::is_empty(root))) throw folder_in_use(folder_);
  if (launcher_ == Launcher::slurm) {
    // The largest first: if the partition or a quota is too small for them, nothing is submitted.
    std::stable_sort(launches_.begin(), launches_.end(), [](const LaunchJob& left, const LaunchJob& right) {
      return left.all_nodes() > right.all_nodes();
    });
  }
}

void CampaignRun::print_plan() const {
  std::size_t width = std::string_view(report_job).size();
  for (const LaunchJob& launch : launches_) width = std::max(width, launch.name.size());
  const auto row = [&](const std::string& job, const auto& nodes, const auto& ranks, const std::string& limit,
                       const std::string& hours, const std::string& command) {
    say(fmt::format("{:{}}  {:>5}  {:>5}  {:>9}  {:>10}  {}", job, width, nodes, ranks, limit, hours, command));
  };
  double total = 0;
  const auto job_row = [&](const LaunchJob& launch) {
    const int nodes = launcher_ == Launcher::slurm ? launch.all_nodes() : 1;
    const double hours = node_hours(nodes, launch.seconds);
    total += hours;
    std::string command;
    for (const std::string& word : launch.arguments) command.append(command.empty() ? "" : " ") += shell_quoted(word);
    row(launch.name, nodes, launch.all_ranks(), time_limit_text(launch.seconds), fmt::format("{:.2f}", hours), command);
  };
  row("job", "nodes", "ranks", "limit", "node-hours", "command");
  for (const LaunchJob& launch : launches_) job_row(launch);
  job_row({.name = report_job, .seconds = report_seconds, .arguments = {"report", "runs"}});
  say(fmt::format("\n{} jobs, at most {:.2f} node-hours. Nothing was written or submitted.", launches_.size() + 1,
                  total));
}

void CampaignRun::write_scripts(const std::map<std::string, Path>& sources) {
  made_root_ = !fs::exists(folder_.root);
  require_writable_folder(folder_.root);
  for (const char* name : {"jobs", "logs", "runs"}) {
    // Of two campaigns that start at once, only one makes the first.
    if (!fs::create_directory(folder_.root / name)) throw folder_in_use(folder_);
    written_.emplace_back(name);
  }
  for (const auto& [name, source] : sources) {
    if (!fs::is_regular_file(source)) continue;  // a pipe can be read only once
    fs::copy_file(source, folder_.root / name);
    written_.emplace_back(name);
  }
  const auto write = [&](const std::string& job, const std::string& text) {
    write_file(folder_.root / OutputFolder::script(job, launcher_), text);
  };
  for (const LaunchJob& launch : launches_) write(launch.name, launch_script(launch, site_, launcher_, folder_));
  write(report_job, report_script(site_, launcher_, folder_));
}

void CampaignRun::run_locally() {
  say(fmt::format("Running on this machine. Logs: {}", (folder_.root / "logs").string()));
  for (const LaunchJob& launch : launches_) {
    const double start = now();
    run_script(launch.name, folder_);
    record_end(launch.name, "", fmt::format("{:.0f} s", now() - start));
  }
  run_script(report_job, folder_);
  conclude();
}

void CampaignRun::enqueue(const std::string& job, const std::vector<QueuedJob>& after) {
  queued_.push_back(submit(job, after, site_, folder_));
  say(fmt::format("Submitted {} as job {}", job, queued_.back().id));
  std::string table = "id\tjob\n";
  for (const QueuedJob& queued : queued_) table += fmt::format("{}\t{}\n", queued.id, queued.name);
  write_file(folder_.root / "submitted.tsv", table);
}

void CampaignRun::submit_all() {
  try {
    for (const LaunchJob& launch : launches_) {
      const bool follows = site_.one_at_a_time && !queued_.empty();
      enqueue(launch.name, follows ? std::vector{queued_.back()} : std::vector<QueuedJob>{});
    }
    enqueue(report_job, queued_);
  } catch (const Error& error) {
    if (queued_.empty()) {
      for (const Path& name : written_) fs::remove_all(folder_.root / name);
      if (made_root_) fs::remove(folder_.root);
      throw bad_input("{}\nNothing was submitted.", error.what());
    }
    throw bad_input(
        "{}\n{} of {} jobs were submitted and stay in the queue, with no report behind them. {} lists them. "
        "To cancel them:\n  {}",
        error.what(), queued_.size(), launches_.size() + 1, (folder_.root / "submitted.tsv").string(),
        cancel_command(queued_));
  }
  say(fmt::format("The report will be {}\nTo cancel: {}", (folder_.root / "report.html").string(),
                  cancel_command(queued_)));
}

void CampaignRun::wait() {
  say("Waiting. Ctrl-C leaves the jobs in the queue.");
  // Judged only once all have ended: a network file system can show a login node an old copy of a fresh file.
  std::vector<std::pair<QueuedJob, std::string>> ends;
  wait_for(queued_, [&](const QueuedJob& job, const std::string& state) {
    say(fmt::format("Job {} ({}) has left the queue", job.id, job.name));
    if (job.name != report_job) ends.emplace_back(job, state);
  });
  for (const auto& [job, state] : ends) record_end(job.name, state, "job " + job.id);
  conclude();
}

void CampaignRun::record_end(const std::string& job, const std::string& state, const std::string& detail) {
  const Verdict verdict = judge(job, state, folder_);
  const bool is_done = verdict.code == ExitCode::done;
  say(fmt::format("[{}/{}] {}: {} ({})", ++ended_, launches_.size(), job, is_done ? "done" : "FAILED", detail));
  code_ = gravest(code_, verdict.code);
  if (is_done) return;
  failures_.push_back(
      fmt::format("{}: {}\n    see {}", job, verdict.reason, (folder_.root / OutputFolder::log(job)).string()));
}

void CampaignRun::conclude() const {
  const Path log = folder_.root / OutputFolder::log(report_job);
  const bool has_page = fs::exists(folder_.root / "report.html");
  if (has_page) {
    say("");
    std::ifstream lines(log);
    for (std::string line; std::getline(lines, line);) say(line);
  }
  if (!failures_.empty()) {
    std::string message = fmt::format("{} of {} launches failed:", failures_.size(), launches_.size());
    for (const std::string& failure : failures_) message += "\n  " + failure;
    throw Error(code_, message);
  }
  if (!has_page) throw bad_input("all launches completed, but no report was written: see {}", log.string());
}

}  // namespace gradgauge
