#include "app/provenance.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "app/version.hpp"
#include "collectives/launch.hpp"
#include "collectives/nccl/nccl_transport.hpp"
#include "core/clock.hpp"
#include "core/units.hpp"
#include "kernels/gpu.hpp"
#include "store/hdf5.hpp"

namespace gradgauge {
namespace {

// People share run files, so only settings that bear on speed are kept. A name that ends in _ is a prefix.
constexpr auto kept_variables = std::to_array<std::string_view>({"CUBLAS_",
                                                                 "CUDA_LAUNCH_BLOCKING",
                                                                 "CUDA_VISIBLE_DEVICES",
                                                                 "FI_PROVIDER",
                                                                 "GOMP_CPU_AFFINITY",
                                                                 "HOROVOD_FUSION_THRESHOLD",
                                                                 "HOROVOD_STALL_",
                                                                 "HOROVOD_TIMELINE",
                                                                 "I_MPI_ADJUST_",
                                                                 "I_MPI_FABRICS",
                                                                 "LOADEDMODULES",
                                                                 "MKL_NUM_THREADS",
                                                                 "MPICH_",
                                                                 "MPIR_CVAR_",
                                                                 "NCCL_",
                                                                 "NVIDIA_TF32_OVERRIDE",
                                                                 "OMPI_MCA_btl",
                                                                 "OMPI_MCA_btl_",
                                                                 "OMPI_MCA_coll",
                                                                 "OMPI_MCA_coll_",
                                                                 "OMPI_MCA_mpi_yield_when_idle",
                                                                 "OMPI_MCA_mtl",
                                                                 "OMPI_MCA_osc",
                                                                 "OMPI_MCA_pml",
                                                                 "OMP_",
                                                                 "OPENBLAS_",
                                                                 "SLURM_CLUSTER_NAME",
                                                                 "SLURM_CPUS_PER_TASK",
                                                                 "SLURM_CPU_BIND_TYPE",
                                                                 "SLURM_GPUS_ON_NODE",
                                                                 "SLURM_JOB_ID",
                                                                 "SLURM_JOB_NODELIST",
                                                                 "SLURM_JOB_NUM_NODES",
                                                                 "SLURM_JOB_PARTITION",
                                                                 "SLURM_MPI_TYPE",
                                                                 "SLURM_NTASKS",
                                                                 "SLURM_STEP_ID",
                                                                 "SLURM_STEP_TASKS_PER_NODE",
                                                                 "UCX_"});
constexpr std::array<std::string_view, 5> secret_words{"KEY", "TOKEN", "SECRET", "PASS", "AUTH"};

TextMap kept_environment() {
  TextMap kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const auto allows = [&](std::string_view allowed) {
      return allowed.ends_with('_') ? name.starts_with(allowed) : name == allowed;
    };
    const auto is_in_name = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    if (name.size() < text.size() && std::any_of(kept_variables.begin(), kept_variables.end(), allows) &&
        std::none_of(secret_words.begin(), secret_words.end(), is_in_name)) {
      kept.emplace(name, text.substr(name.size() + 1));
    }
  }
  return kept;
}

// What follows the colon on the first line that starts with `key`; with no key, the first line.
std::string field_of(const Path& file, std::string_view key = "") {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (key.empty()) return line;
    if (line.starts_with(key))
      return line.substr(std::min(line.size(), line.find_first_not_of(" \t", line.find(':') + 1)));
  }
  return "";
}

// A machine is one running kernel: containers and network namespaces on it share its CPUs, whatever their names.
bool is_oversubscribed(const std::vector<RankRecord>& ranks, const std::vector<std::string>& machines) {
  std::map<std::string, std::pair<std::size_t, std::set<int>>> threads_and_cpus;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    auto& [threads, cpus] = threads_and_cpus[machines[rank].empty() ? ranks[rank].host : machines[rank]];
    threads += ranks[rank].threads;
    cpus.merge(cpus_in(ranks[rank].affinity));
  }
  return std::any_of(threads_and_cpus.begin(), threads_and_cpus.end(),
                     [](const auto& machine) { return machine.second.first > machine.second.second.size(); });
}

void judge_launch(Run& run, const std::vector<std::string>& hosts) {
  Generation& generation = run.generations.back();
  std::vector<int> confined;
  std::map<std::string, std::vector<int>> ranks_using;
  for (int rank = 0; rank < static_cast<int>(hosts.size()); ++rank) {
    const RankRecord& record = generation.ranks[rank];
    if (static_cast<int>(cpus_in(record.affinity).size()) < record.threads) confined.push_back(rank);
    if (record.role != data_worker_role) ranks_using[record.libraries].push_back(rank);
  }
  if (!confined.empty()) {
    const RankRecord& first = generation.ranks[confined[0]];
    generation.oversubscribed = true;
    run.warnings.push_back(
        fmt::format("{0} threads were asked for, but {1} may use fewer CPUs (rank {2} is bound to {3}). Give srun "
                    "--cpus-per-task={0}, or mpirun --map-by slot:PE={0}",
                    first.threads, name_ranks(confined, hosts), confined[0], first.affinity));
  } else if (generation.oversubscribed) {
    run.warnings.emplace_back(
        "the ranks have more threads than their machine has CPUs, so the times measure its scheduler too");
  }
  if (ranks_using.size() > 1) {
    std::string warning = "the ranks have different libraries.";
    for (const auto& [libraries, ranks] : ranks_using)
      warning += fmt::format(" On {}: {}.", name_ranks(ranks, hosts), libraries);
    run.warnings.push_back(warning);
  }
}

std::vector<std::string> marks_of_site() {
  std::vector<std::string> marks;
  const char* list = std::getenv("GRADGAUGE_MARKS");
  std::istringstream in(list != nullptr ? list : "");
  for (std::string mark; std::getline(in >> std::ws, mark, ',');) {
    if (!mark.empty()) marks.push_back(mark);
  }
  return marks;
}

}  // namespace

std::string version_text() {
  return fmt::format("gradgauge {} (commit {})\n{}, {}, {}\n{}, {}", release_number(), source_commit(),
                     mpi_library_version(), h5::library_version(), make_cpu_device(1)->info().libraries, cuda_build(),
                     nccl::library_version());
}

std::string gpu_name(const DeviceInfo& info) { return info.is_host ? "" : info.model + " " + info.uuid; }

bool shares_cpus(const std::vector<RankRecord>& ranks) {
  return is_oversubscribed(ranks, std::vector<std::string>(ranks.size()));
}

Run describe_launch(Group& group, const Device& device, int threads, std::string_view role,
                    const std::vector<std::string>& arguments) {
  const DeviceInfo& info = device.info();
  const std::string libraries = fmt::format("{}, {}{}", mpi_library_version(), info.libraries,
                                            info.is_host ? "" : ", " + nccl::library_version());
  const auto blocks = group.gather(pack_texts(
      {field_of("/proc/cpuinfo", "model name"), gpu_name(info), field_of("/proc/self/status", "Cpus_allowed_list"),
       libraries, field_of("/proc/sys/kernel/random/boot_id"), std::string(role), std::to_string(threads)}));
  Run run;
  Generation& generation = run.generations.emplace_back(Generation{.started = utc_timestamp()});
  if (group.rank() != 0) return run;

  const Placement& placement = group.placement();
  std::vector<std::string> machines;
  for (std::size_t rank = 0; rank < blocks.size(); ++rank) {
    const std::vector<std::string> told = unpack_texts(blocks[rank]);
    generation.ranks.push_back({placement.hosts[rank], told[5], told[0], told[1], told[2], told[3],
                                placement.node_of[rank], std::stoi(told[6])});
    machines.push_back(told[4]);
  }
  generation.oversubscribed = is_oversubscribed(generation.ranks, machines);
  judge_launch(run, placement.hosts);

  std::string command = "gradgauge";
  for (const std::string& argument : arguments) command += " " + argument;
  run.marks = marks_of_site();
  if (info.simulated && std::count(run.marks.begin(), run.marks.end(), "simulated") == 0)
    run.marks.emplace_back("simulated");
  run.environment = kept_environment();
  run.provenance = {{"version", release_number()},
                    {"commit", source_commit()},
                    {"command", command},
                    {"compiler", COMPILER},
                    {"libraries", fmt::format("{}, {}", libraries, h5::library_version())}};
  for (const auto& [key, variable] :
       {std::pair("slurm_job", "SLURM_JOB_ID"), {"slurm_cluster", "SLURM_CLUSTER_NAME"}}) {
    if (run.environment.contains(variable)) run.provenance[key] = run.environment[variable];
  }
  return run;
}

}  // namespace gradgauge
