// Each completes a Workload that has its name, network and batch. All are collective.
#pragma once

#include "training/workloads/workloads.hpp"

namespace gradgauge {

void load_mnist_mlp(Group& group, Device& device, const WorkloadOptions& options, Workload& workload);
void load_mnist_cnn(Group& group, Device& device, const WorkloadOptions& options, Workload& workload);
void load_mnist_replicated(Group& group, Device& device, const WorkloadOptions& options, Workload& workload);
void load_resnet50(Group& group, Device& device, const WorkloadOptions& options, Workload& workload);
void load_wide_deep(Group& group, Device& device, const WorkloadOptions& options, Workload& workload);

// Refuses a workload whose replica does not fit beside what its data takes on the host and on a GPU.
void require_room(Group& group, Device& device, const Workload& workload, std::size_t host_bytes,
                  std::size_t gpu_bytes = 0);

// Refuses ranks that have read different data.
void require_same_data(Group& group, const DataInfo& data);

}  // namespace gradgauge
