#include "app/train_command.hpp"

#include <algorithm>

#include "analysis/summary.hpp"
#include "app/launched_command.hpp"
#include "app/yaml.hpp"
#include "collectives/launch.hpp"
#include "store/run_file.hpp"
#include "training/progress.hpp"
#include "training/trainer.hpp"
#include "training/workloads.hpp"

namespace gradgauge {
namespace {

// An epoch ends with a checkpoint and a pause, so one of a single step would not suit a run that --steps times.
constexpr std::int64_t steps_per_timed_epoch = 100;

class SavingProgress final : public Progress {
 public:
  SavingProgress(const Workload& workload, std::FILE* out, std::function<void()> save)
      : Progress(workload, out, out != nullptr && reaches_terminal(out)), save_(std::move(save)) {}
  void record_grew() override { save_(); }

 private:
  std::function<void()> save_;
};

class TrainCommand final : public LaunchedCommand {
 public:
  TrainCommand()
      : LaunchedCommand("train", "Train a model on all ranks, and time every phase of every step",
                        "mpirun -n 4 gradgauge train resnet50 --steps 50 --out resnet50-4.h5") {
    // First, so that the command line overrides it.
    options_.add("config", config_,
                 Codec<Path>{"FILE", [this](std::string_view file) { return apply_config(file); }, as_path("").print},
                 "A YAML file of these options, without their dashes");
    add_workload_options();
    add_trainer_options();
    add_exchange_options(trainer_.engine, trainer_.plan.compression);
    add_launch_options();
  }

  void validate() const override {
    if (trainer_.resume && !trainer_.snapshots) throw bad_input("resume needs snapshots, the folder to go on from");
    validate_workload(workload_options());
  }

 private:
  void add_workload_options() {
    options_.add("WORKLOAD", kind_, as_name<WorkloadKind>(), "What to train");
    options_.add("data", workload_.data, as_path("DIR"),
                 "mnist-mlp: a folder of IDX files; by default MNIST, else Fashion-MNIST");
    options_.add("epochs", workload_.epochs, as_integer<std::int64_t>(1, 1'000'000),
                 "mnist-mlp: 4 by default, shared among the ranks; resnet50: 1");
    options_.add("steps", trainer_.steps, as_integer<std::int64_t>(1, max_rank_steps),
                 "Measured steps, in place of the epochs");
    options_.add("warmup", trainer_.warmup, as_integer<std::int64_t>(0, 1'000'000),
                 "Steps before those, which no figure counts");
    options_.add("batch", workload_.batch, as_integer(1, 1 << 20), "Samples of each rank in a step; 32 by default");
    options_.add("seed", seed_, as_integer<std::int64_t>(0), "Of the weights, the shuffling and the augmentation");
    options_.add("steps-per-epoch", workload_.steps_per_epoch, as_integer<std::int64_t>(1, max_rank_steps),
                 "resnet50: 1 by default, or 100 with --steps");
    options_.add("image-size", workload_.image_size, as_integer(1), "resnet50: pixels a side; 32 by default");
    options_.add("classes", workload_.classes, as_integer(1), "resnet50: 10 by default");
    options_.add("data-mode", workload_.data_mode, as_name<DataMode>(),
                 "resnet50: run the image pipeline, or reuse one batch");
    options_.add("data-threads", workload_.data_threads, as_integer(1, 256),
                 "resnet50: threads of the image pipeline; 1 by default");
  }

  void add_trainer_options() {
    options_.add("backward-passes", trainer_.accumulation.passes, as_integer(1, 1 << 20),
                 "Batches whose gradients make one update");
    options_.add("average-passes", trainer_.accumulation.average, as_switch(), "Average those gradients, or sum them");
    options_.add("snapshots", trainer_.snapshots, as_path("DIR"),
                 "Where to write a checkpoint each epoch, and the final model");
    options_.add_flag("resume", trainer_.resume, "Go on from the newest checkpoint there");
    options_.add("algorithm", trainer_.engine.transport.algorithm, as_name<Algorithm>(), "Of the allreduce");
    options_.add("fusion", trainer_.plan.fusion, as_name<Fusion>(), "How gradients share a collective");
    options_.add("threshold", trainer_.plan.threshold_bytes, as_bytes(), "The size of a bucket; 0 turns fusion off");
  }

  Path apply_config(const Path& file) const {
    const YamlNode config = read_yaml(file);
    if (const auto nested = config.find("config")) throw nested->error("a config file cannot name another");
    apply_options(config, options_);
    return file;
  }

  WorkloadOptions workload_options() const {
    WorkloadOptions resolved = workload_;
    resolved.kind = kind_.value();
    resolved.seed = static_cast<std::uint64_t>(seed_);
    if (resolved.kind == WorkloadKind::resnet50 && trainer_.steps && !resolved.steps_per_epoch) {
      resolved.steps_per_epoch = steps_per_timed_epoch;
    }
    return resolved;
  }

  bool continues(const Path& file) const override {
    if (!trainer_.resume || !std::filesystem::is_regular_file(file) || std::filesystem::is_empty(file)) return false;
    const std::vector<Generation> earlier = read_run(file).generations;
    return std::all_of(earlier.begin(), earlier.end(), [&](const Generation& generation) {
      return generation.training && generation.training->workload == name_of(kind_.value());
    });
  }

  void work(Group& group, Device& device) override {
    Workload workload = load_workload(group, device, workload_options());
    Generation& generation = record().generations.back();
    TrainingRecord& training = generation.training.emplace();
    TrainerOptions options = trainer_;
    options.seed = static_cast<std::uint64_t>(seed_);
    Trainer trainer(group, device, workload, options, training);
    training.settings["threads"] = std::to_string(threads());
    if (workload_.data_threads > 1) training.settings["data-threads"] = std::to_string(*workload_.data_threads);
    record().options.insert(workload.settings.begin(), workload.settings.end());
    record().options.insert(
        {{"batch", std::to_string(workload.batch)}, {"steps-per-epoch", std::to_string(workload.steps_per_epoch)}});
    if (options.resume && trainer.steps_done() == 0) {
      warn(group,
           fmt::format("{} holds no checkpoint, so training starts from the beginning", options.snapshots->string()));
    }

    SavingProgress progress(workload,
                            group.rank() != 0 ? nullptr
                            : prints_json()   ? stderr
                                              : stdout,
                            [&] { save(group); });
    progress.print(fmt::format("{} on {}: {} rank{}, batch {} each, steps {} to {}\n", workload.name,
                               training.data_name, group.size(), group.size() == 1 ? "" : "s", workload.batch,
                               trainer.steps_done(), trainer.last_step()));
    trainer.run(progress);
    if (group.rank() != 0) return;
    const TrainingSummary summary = summarise(record(), generation, training);
    fmt::print("{}", prints_json() ? json_line(summary) + "\n" : readable_summary(summary));
    std::fflush(stdout);
  }

  std::optional<Path> config_;
  std::optional<WorkloadKind> kind_;
  std::int64_t seed_ = 1;
  WorkloadOptions workload_;
  TrainerOptions trainer_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace gradgauge
