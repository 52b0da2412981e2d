// The one training loop.
#pragma once

#include <optional>

#include "store/snapshot.hpp"
#include "training/observer.hpp"
#include "training/replica.hpp"
#include "training/step_log.hpp"

namespace gradgauge {

constexpr std::int64_t max_rank_steps = 100'000'000;  // steps times ranks: 4 GB of timings on rank 0

struct TrainerOptions {
  std::optional<std::int64_t> steps;  // measured, after the warm-up; in place of the workload's own length
  std::int64_t warmup = 5;            // steps that no figure counts
  std::uint64_t seed = 1;
  Accumulation accumulation;
  EngineOptions engine;
  PlanOptions plan;
  std::optional<Path> snapshots;
  bool resume = false;
  bool trains = true;  // otherwise a step ends with its forward pass, in inference mode
  // For timing or evaluating given weights: steps count from 0 after a resume too, nothing is saved, and ranks that
  // have joined keep their stale weights until the end.
  bool leaves_no_state = false;
};

class Trainer {
 public:
  // Collective. Leaves every rank with the same state, new or from the newest snapshot, and describes the run in
  // `record`. All that can be refused is refused here.
  Trainer(Group& group, Device& device, Workload& workload, const TrainerOptions& options, TrainingRecord& record);

  Replica& replica() { return replica_; }
  const Replica& replica() const { return replica_; }
  bool restored() const { return restored_; }  // on rank 0
  std::int64_t steps_done() const { return step_; }
  std::int64_t last_step() const { return end_; }

  // Collective. Trains, verifies the weights, evaluates, and saves the final model. It calls `save_record` on every
  // rank at once, whenever rank 0's record has grown enough to be worth saving.
  void run(
      TrainingObserver& observer, std::function<void()> save_record = [] {});

 private:
  void validate() const;
  void restore_or_initialize();
  void describe();
  void run_epoch();
  std::optional<int> run_step();
  void note_row(const StepRow& row);
  void gather();
  void rejoin(std::optional<int> joined_last);
  void finish_epoch();
  void save_snapshot();
  void evaluate();
  TrainingPosition position() const;

  Group& group_;
  Workload& workload_;
  const TrainerOptions options_;
  TrainingRecord& record_;
  Engine engine_;
  Replica replica_;
  StepLog log_;
  TrainingObserver* observer_ = nullptr;
  std::function<void()> save_record_;
  bool restored_ = false;
  bool stale_ = false;  // this rank has missed an update since the last broadcast

  std::int64_t step_ = 0;  // finished, over all epochs
  std::int64_t end_;
  EpochState epoch_;

  // Timings are gathered in stretches of a few seconds, whose length in steps all ranks agree on.
  std::int64_t stretch_ = 1;
  std::int64_t stretch_first_ = 0;
  double stretch_began_ = 0;
  double save_due_ = 0;
};

}  // namespace gradgauge
