#include "slurm/host_pool.hpp"

#include <algorithm>

#include "core/clock.hpp"
#include "core/error.hpp"
#include "slurm/launcher.hpp"
#include "slurm/shell.hpp"

namespace gradgauge {

HostPool::HostPool(std::string slurm_job, std::optional<Path> discovery, int ranks, std::optional<int> slots_per_host)
    : slurm_job_(std::move(slurm_job)), discovery_(std::move(discovery)), nodes_{std::string(this_host)} {
  if (!slurm_job_.empty()) {
    const auto nodes = live_nodes(slurm_job_);
    if (!nodes)
      throw bad_input("scontrol names no nodes for the job {}. Outside one, use --launcher mpirun", slurm_job_);
    nodes_ = *nodes;
  }
  const auto count = static_cast<int>(nodes_.size());
  usual_slots_ = slots_per_host.value_or(discovery_ ? 1 : (ranks + count - 1) / count);
  for (const std::string& node : nodes_) listed_.push_back({node, usual_slots_});
  if (discovery_) listed_ = run_discovery();
  discovered_ = now();
}

Slots HostPool::run_discovery() const {
  const std::string script = std::filesystem::absolute(*discovery_).string();
  const ShellResult answer = run_shell(fmt::format("timeout -s KILL 30 {} 2>/dev/null", shell_quoted(script)));
  try {
    if (answer.status == 126 || answer.status == 127) throw bad_input("it is missing, or cannot be executed");
    if (answer.status != 0) throw bad_input("it ended with status {}", answer.status);
    return parse_slots(answer.output, usual_slots_);
  } catch (const Error& error) {
    throw bad_input("host-discovery: {}: {}", script, error.what());
  }
}

void HostPool::rediscover() {
  if (!discovery_ || now() < discovered_ + 1) return;
  try {
    listed_ = run_discovery();
    std::erase_if(given_up_, [&](const HostSlots& entry) { return slots_on(listed_, entry.host) == 0; });
    discovery_fails_ = false;
  } catch (const Error& error) {
    if (!std::exchange(discovery_fails_, true)) fmt::print(stderr, "gradgauge: warning: {}\n", error.what());
  }
  discovered_ = now();
}

std::vector<std::string> HostPool::find_losses() {
  const auto live = slurm_job_.empty() ? std::nullopt : live_nodes(slurm_job_);
  if (!live) return {};
  std::vector<std::string> lost = std::exchange(nodes_, *live);
  std::erase_if(lost, [&](const std::string& node) { return std::ranges::count(nodes_, node) > 0; });
  return lost;
}

Slots HostPool::offered() const {
  Slots slots = listed_;
  if (slurm_job_.empty()) return slots;
  std::erase_if(slots, [&](const HostSlots& entry) { return std::ranges::count(nodes_, entry.host) == 0; });
  return slots;
}

Slots HostPool::still_there(Slots slots) const {
  const Slots usable = offered();
  std::erase_if(slots, [&](const HostSlots& entry) { return slots_on(usable, entry.host) == 0; });
  return slots;
}

}  // namespace gradgauge
