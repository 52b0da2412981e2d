#pragma once

#include <optional>
#include <string>

namespace gradgauge {

// The CPUs that OMP_PROC_BIND or OMP_PLACES give this process's threads, as Linux lists them: "0-3,8". OpenMP then
// binds the main thread to the first place at start, so its own affinity no longer tells what the process may use.
std::optional<std::string> openmp_bound_cpus();

}  // namespace gradgauge
