#include "training/trainer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/clock.hpp"
#include "core/error.hpp"
#include "training/checkpoints.hpp"

namespace gradgauge {
namespace {

constexpr double stretch_seconds = 5;
constexpr double save_seconds = 10;

}  // namespace

Trainer::Trainer(Group& group, Device& device, Workload& workload, const TrainerOptions& options,
                 TrainingRecord& record)
    : group_(group),
      workload_(workload),
      options_(options),
      record_(record),
      engine_(group, device, options.engine),
      replica_(engine_, workload, options.plan, options.accumulation),
      log_(device, group.watchdog(), [this](const StepRow& row) { note_row(row); }),
      end_(options.steps ? options.warmup + *options.steps : workload.epochs * workload.steps_per_epoch) {
  validate();
  restore_or_initialize();
  describe();
}

void Trainer::validate() const {
  if (end_ > max_rank_steps / group_.size()) {
    throw bad_input("{} steps on {} ranks are too many to record: the limit of their product is {}", end_,
                    group_.size(), max_rank_steps);
  }
  const int passes = options_.accumulation.passes;
  if (passes > 1 && passes > end_) throw bad_input("backward-passes: {} steps would end before the first update", end_);
  if (passes > 1 && workload_.uneven) throw bad_input("backward-passes must be 1 where ranks can run out of data");
  if (options_.snapshots && (workload_.steps_per_epoch % passes != 0 || end_ % passes != 0)) {
    throw bad_input(
        "backward-passes must divide the epoch's {} steps and the run's {}, since a snapshot holds no half-summed "
        "gradients",
        workload_.steps_per_epoch, end_);
  }
}

void Trainer::restore_or_initialize() {
  group_.on_first_rank([&] {
    std::optional<Path> newest;
    if (options_.snapshots) newest = newest_checkpoint(*options_.snapshots);
    if (options_.snapshots && !options_.leaves_no_state) {
      if (!options_.resume && (newest || std::filesystem::exists(final_model_path(*options_.snapshots)))) {
        throw bad_input("{} already holds snapshots: go on from them with --resume, or choose another folder",
                        options_.snapshots->string());
      }
      require_writable_folder(*options_.snapshots);
    }
    if (!newest || !options_.resume) return replica_.model().initialize(options_.seed);
    restored_ = true;
    if (options_.leaves_no_state) {
      require_settings(*newest, workload_.settings, workload_.model_settings);
      return load_weights(*newest, replica_);
    }
    TrainingPosition saved = load_checkpoint(*newest, replica_, position());
    if (saved.steps > end_) {
      throw bad_input("{} is at step {}, past this run's last, {}", newest->string(), saved.steps, end_);
    }
    step_ = saved.steps;
    epoch_ = {
        .samples = saved.numbers["samples"], .loss = saved.numbers["loss"], .accuracy = saved.numbers["accuracy"]};
  });
  replica_.broadcast(0);
  // Only rank 0 has these so far, so the sums are its values.
  std::array<double, 4> resumed{static_cast<double>(step_), epoch_.samples, epoch_.loss, epoch_.accuracy};
  group_.sum(resumed);
  step_ = static_cast<std::int64_t>(resumed[0]);
  epoch_ = {.samples = resumed[1], .loss = resumed[2], .accuracy = resumed[3]};
}

void Trainer::describe() {
  const EngineOptions& engine = options_.engine;
  record_.workload = workload_.name;
  record_.settings.insert(workload_.settings.begin(), workload_.settings.end());
  record_.settings.insert({{"device", replica_.device().info().kind},
                           {"batch", std::to_string(workload_.batch)},
                           {"algorithm", std::string(name_of(engine.transport.algorithm))},
                           {"fusion", std::string(name_of(options_.plan.fusion))},
                           {"threshold", std::to_string(options_.plan.threshold_bytes)},
                           {"compression", std::string(name_of(options_.plan.compression))},
                           {"overlap", engine.overlap ? "on" : "off"},
                           {"backward-passes", std::to_string(options_.accumulation.passes)}});
  if (engine.transport.algorithm == Algorithm::ring)
    record_.settings["segment"] = std::to_string(engine.transport.segment_bytes);
  if (workload_.uneven) record_.settings["divisor"] = name_of(engine.divisor);
  record_.data_name = workload_.training_data->info().name;
  record_.data_checksum = workload_.training_data->info().checksum;
  record_.flop_per_sample = workload_.network.flop_per_sample / (options_.trains ? 1 : 3);  // two products go backward
  record_.sample_images = workload_.sample_images;
  record_.gradient_bytes = static_cast<std::int64_t>(workload_.network.parameter_count() * sizeof(float));
  record_.buckets = static_cast<std::int64_t>(replica_.gradients().plan().buckets.size());
  record_.first_step = step_;
  // Where the warm-up comes out of a fixed length, it leaves at least half of that to measure.
  record_.warmup_steps = options_.steps && step_ == 0 ? options_.warmup : std::min(options_.warmup, (end_ - step_) / 2);
}

TrainingPosition Trainer::position() const {
  TrainingPosition position{
      workload_.name,    step_ / workload_.steps_per_epoch, step_, group_.size(), workload_.batch, options_.seed,
      workload_.settings};
  position.settings.insert({{"steps-per-epoch", std::to_string(workload_.steps_per_epoch)},
                            {"backward-passes", std::to_string(options_.accumulation.passes)},
                            {"data-checksum", workload_.training_data->info().checksum}});
  position.numbers = {{"samples", epoch_.samples}, {"loss", epoch_.loss}, {"accuracy", epoch_.accuracy}};
  return position;
}

void Trainer::run(TrainingObserver& observer, std::function<void()> save_record) {
  observer_ = &observer;
  save_record_ = std::move(save_record);
  save_record_();
  save_due_ = now() + save_seconds;
  if (step_ > 0) workload_.training_data->seek(step_);
  while (step_ < end_) run_epoch();

  record_.weights_checksum = replica_.verified_checksum();
  if (workload_.evaluates_at_end && (record_.evaluations.empty() || record_.evaluations.back().step != step_))
    evaluate();
  group_.on_first_rank([&] {
    if (options_.snapshots && !workload_.keeps_only_newest_checkpoint)
      save_final_model(final_model_path(*options_.snapshots), replica_);
    observer.finished(record_);
  });
}

void Trainer::run_epoch() {
  const std::int64_t length = workload_.steps_per_epoch;
  const std::int64_t first = step_ / length * length;
  const std::int64_t last = std::min(end_, first + length);
  if (step_ == first) epoch_ = {};
  epoch_.epoch = first / length + 1;
  epoch_.epochs = (end_ + length - 1) / length;
  epoch_.steps_before = first;
  epoch_.step = step_ - first;
  epoch_.steps = last - first;
  if (workload_.uneven) workload_.training_data->seek(step_);
  observer_->epoch_began(epoch_);

  std::optional<int> joined_last;
  while (step_ < last && !joined_last) {
    group_.barrier();  // so that what rank 0 did between the stretches is no rank's straggler wait
    stretch_first_ = step_;
    stretch_began_ = now();
    const std::int64_t stretch_end = std::min(last, step_ + stretch_);
    while (step_ < stretch_end && !joined_last) joined_last = run_step();
    gather();
  }
  step_ = last;
  if (workload_.uneven) rejoin(joined_last);
  finish_epoch();
}

// Returns the rank that joined last, once all have.
std::optional<int> Trainer::run_step() {
  const double rate = workload_.rate(step_);
  log_.mark(Mark::start);
  const std::optional<Batch> batch = workload_.training_data->next();
  if (batch) {
    log_.mark(Mark::input);
    replica_.model().forward(*batch, options_.trains ? Mode::training : Mode::inference,
                             dropout_stream(options_.seed, group_.rank(), step_));
    log_.copy_metrics(replica_.model().metrics());
    log_.mark(Mark::forward);
    if (options_.trains) replica_.backward(step_);
    log_.mark(Mark::backward);
    if (options_.trains) replica_.finish_exchange(step_);
    log_.mark(Mark::exchange);
    if (options_.trains) replica_.update(step_, rate);
    log_.mark(Mark::update);
  } else {
    if (const std::optional<int> joined_last = engine_.follow_one_round()) return joined_last;
    stale_ = true;
  }
  log_.end_step(batch ? batch->size : 0, rate, replica_.exchanges(step_));
  observer_->step_queued(step_++);
  return std::nullopt;
}

void Trainer::note_row(const StepRow& row) {
  ++epoch_.step;
  epoch_.rate = row.rate;
  if (row.samples > 0) {
    epoch_.samples += row.samples;
    epoch_.loss += (row.loss - epoch_.loss) * row.samples / epoch_.samples;
    epoch_.accuracy += (row.accuracy - epoch_.accuracy) * row.samples / epoch_.samples;
  }
  observer_->step_finished(epoch_, row);
}

void Trainer::gather() {
  log_.gather(group_, record_);
  const double fitting = stretch_seconds * static_cast<double>(step_ - stretch_first_) / (now() - stretch_began_);
  std::array<std::int64_t, 2> agreed{static_cast<std::int64_t>(std::clamp<double>(fitting, 1, StepLog::capacity)),
                                     group_.rank() == 0 && now() >= save_due_};
  group_.max(agreed);
  stretch_ = agreed[0];
  if (agreed[1] == 0) return;
  const double start = now();
  save_record_();
  save_due_ = now() + std::max(save_seconds, 20 * (now() - start));  // saving takes at most a twentieth of the run
}

// Where no rank has missed an update there is no broadcast, which could only hide a fault from the final check.
void Trainer::rejoin(std::optional<int> joined_last) {
  const int root = joined_last ? *joined_last : engine_.join();
  if (options_.leaves_no_state && step_ < end_) return;
  std::array<std::int64_t, 1> some_stale{std::exchange(stale_, false)};
  group_.max(some_stale);
  if (some_stale[0] != 0) replica_.broadcast(root);
}

void Trainer::finish_epoch() {
  const EpochState own = epoch_;
  if (workload_.averages_metrics) {
    std::array<double, 2> sums{epoch_.loss, epoch_.accuracy};
    group_.sum(sums);
    epoch_.loss = sums[0] / group_.size();
    epoch_.accuracy = sums[1] / group_.size();
  }
  record_.epochs.push_back({epoch_.epoch, step_, epoch_.loss, epoch_.accuracy});
  observer_->epoch_ended(own, record_.epochs.back());
  if (workload_.evaluates_each_epoch && step_ % workload_.steps_per_epoch == 0) evaluate();
  if (options_.snapshots && !options_.leaves_no_state) save_snapshot();
}

void Trainer::save_snapshot() {
  save_record_();  // a resumed run must find the timings of the steps before its own
  group_.on_first_rank([&] {
    const Path file = checkpoint_path(*options_.snapshots, epoch_.epoch);
    save_checkpoint(file, replica_, position());
    if (!workload_.keeps_only_newest_checkpoint) return;
    for (const Path& other : list_checkpoints(*options_.snapshots)) {
      if (other != file) std::filesystem::remove(other);
    }
  });
}

void Trainer::evaluate() {
  record_.evaluations.push_back({step_, workload_.evaluate(group_, replica_.model())});
  group_.on_first_rank([&] {
    for (const auto& [metric, value] : record_.evaluations.back().metrics) {
      if (!std::isfinite(value)) throw wrong_result("{} is {} after step {}", metric, value, step_);
    }
    observer_->evaluated(record_.evaluations.back());
  });
}

}  // namespace gradgauge
