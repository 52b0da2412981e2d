#include "training/safekeeping.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "training/checkpoints.hpp"

namespace gradgauge {

Safekeeping::Safekeeping(Group& group, const Workload& workload, Replica& replica, const TrainerOptions& options)
    : group_(group), workload_(workload), replica_(replica), options_(options) {
  group.agree([&] {
    if (options.supervision != nullptr) memory_ = NodeMemory(options.supervision->commit_folder(), options.stage + ".");
    if (options.commit_every == 0 || options.leaves_no_state) return;
    // A rank that has joined is stale, so where that can happen none may rely on another's piece.
    const Placement& placement = group.placement();
    commits_.emplace(memory_, replica, launch(), group.rank(), workload.uneven ? 0 : placement.local_rank,
                     workload.uneven ? 1 : placement.local_size);
  });
}

Standing Safekeeping::new_standing() const {
  const Team team{group_.size(), workload_.batch};
  return {.steps_per_epoch = workload_.steps_per_epoch, .team = team, .first_team = options_.first_team.value_or(team)};
}

TrainingPosition Safekeeping::position(const Standing& standing) const {
  TrainingPosition position{.workload = workload_.name, .seed = options_.seed, .settings = workload_.settings};
  position.settings.insert({{"backward-passes", std::to_string(options_.accumulation.passes)},
                            {"data-checksum", workload_.training_data->info().checksum}});
  return with_standing(std::move(position), standing);
}

// On rank 0. Throws for a snapshot that this run must not overwrite, or cannot go on from.
std::optional<Standing> Safekeeping::find_snapshot() {
  if (!options_.snapshots) return std::nullopt;
  snapshot_ = newest_checkpoint(*options_.snapshots);
  if (keeps_snapshots()) {
    if (!options_.resume && (snapshot_ || std::filesystem::exists(final_model_path(*options_.snapshots)))) {
      throw bad_input("{} already holds snapshots: go on from them with --resume, or choose another folder",
                      options_.snapshots->string());
    }
    require_writable_folder(*options_.snapshots);
  }
  if (!options_.resume) snapshot_.reset();
  if (!snapshot_) return std::nullopt;
  if (keeps_snapshots()) return standing_of(*snapshot_, require_same_training(*snapshot_, position(new_standing())));
  require_settings(*snapshot_, workload_.settings, workload_.model_settings);
  return new_standing();
}

Standing Safekeeping::restore(TrainingRecord& record) {
  std::optional<Standing> newest;  // that this rank can reach
  std::optional<NewestCommit> commit;
  group_.agree([&] {
    if (group_.rank() == 0) newest = find_snapshot();
    if (!leads_node()) return;
    commit.emplace(memory_, replica_);
    if (!commit->standing() || (newest && !newest->is_behind(*commit->standing()))) return commit.reset();
    newest = commit->standing();
  });
  std::array<std::int64_t, 1> furthest{newest ? 2 * newest->work + (newest->epoch_open ? 0 : 1) : -1};
  const std::int64_t own = furthest[0];
  group_.max(furthest);
  std::array<std::int64_t, 1> minus_root{own == furthest[0] ? -group_.rank() : -group_.size()};
  group_.max(minus_root);
  const auto root = static_cast<int>(-minus_root[0]);
  restored_ = furthest[0] >= 0;

  group_.agree([&] {
    if (group_.rank() != root) return;
    if (!newest) return replica_.model().initialize(options_.seed);
    if (commit) return commit->load(replica_);
    keeps_snapshots() ? load_checkpoint(*snapshot_, replica_) : load_weights(*snapshot_, replica_);
  });
  replica_.broadcast(root);
  Standing standing = newest.value_or(new_standing());
  auto* bytes = reinterpret_cast<char*>(&standing);
  group_.broadcast({bytes, sizeof standing}, root).copy(bytes, sizeof standing);

  record.repeated_steps = std::max<std::int64_t>(0, recover_steps(group_, memory_, options_.broken) - standing.step);
  return standing.taken_over(new_standing().team, workload_.steps_per_epoch);
}

void Safekeeping::begin(const Standing& standing) {
  if (!memory_.outlives_process()) return;
  std::array<std::int64_t, 1> generation{options_.generation};
  group_.max(generation);
  group_.agree([&] {
    journal_.emplace(memory_, generation[0], group_.rank());
    if (!commits_) return;
    queue_commit();
    replica_.device().synchronize(Stream::compute);
    seal_commit(standing);
  });
  if (!leads_node()) return;
  remove_commits_before(memory_, launch());
  remove_journals_before(memory_, generation[0]);
}

// Gradients that are half summed belong to no commit, so one that falls due among them follows their update.
bool Safekeeping::commits_after(std::int64_t step) const {
  return commits_ && replica_.exchanges(step) && (step + 1) % options_.commit_every < options_.accumulation.passes;
}

void Safekeeping::note_row(const StepRow& row, std::int64_t steps_finished) {
  if (journal_) journal_->append(row, steps_finished);
}

double Safekeeping::seconds_without_snapshot() const {
  if (options_.supervision == nullptr || group_.rank() != 0) return 0;
  auto since = options_.supervision->began();
  if (snapshot_) since = std::max(since, last_write_time(*snapshot_));
  return std::max(0.0, std::chrono::duration<double>(decltype(since)::clock::now() - since).count());
}

void Safekeeping::save_snapshot(std::int64_t epoch, const Standing& standing) {
  group_.on_first_rank([&] {
    const Path file = checkpoint_path(*options_.snapshots, epoch);
    save_checkpoint(file, replica_, position(standing));
    if (!workload_.keeps_only_newest_checkpoint) return;
    for (const Path& other : list_checkpoints(*options_.snapshots)) {
      if (other != file) std::filesystem::remove(other);
    }
  });
}

void Safekeeping::release() {
  if (leads_node()) memory_.remove_all("");
}

}  // namespace gradgauge
