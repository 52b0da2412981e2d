// The workloads that users can name. docs/workloads.md gives their mathematics.
#pragma once

#include <optional>

#include "collectives/group.hpp"
#include "training/workload.hpp"

namespace gradgauge {

enum class WorkloadKind { mnist_mlp, resnet50 };

template <>
struct EnumNames<WorkloadKind> {
  static constexpr std::string_view what = "workload";
  static constexpr std::array<std::string_view, 2> names{"mnist-mlp", "resnet50"};
};

enum class DataMode { local, resident };

template <>
struct EnumNames<DataMode> {
  static constexpr std::string_view what = "data mode";
  static constexpr std::array<std::string_view, 2> names{"local", "resident"};
};

// What is not given has the workload's own value.
struct WorkloadOptions {
  WorkloadKind kind = WorkloadKind::mnist_mlp;
  std::optional<Path> data;
  std::optional<int> batch;
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> steps_per_epoch;
  std::optional<int> image_size;
  std::optional<int> classes;
  std::optional<DataMode> data_mode;
  std::optional<int> data_threads;
  std::uint64_t seed = 1;
};

// Throws for options that the workload does not have, or cannot run with. It reads no data.
void validate_workload(const WorkloadOptions& options);

Network network_of(const WorkloadOptions& options);

// Collective. Before it loads any data, it refuses a workload that would not fit in memory.
Workload load_workload(Group& group, Device& device, const WorkloadOptions& options);

}  // namespace gradgauge
