#include "kernels/cpu/openmp_places.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <set>
#include <vector>

namespace gradgauge {

std::optional<std::string> openmp_bound_cpus() {
  if (omp_get_proc_bind() == omp_proc_bind_false || omp_get_num_places() == 0) return std::nullopt;
  std::set<int> cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
  std::string list;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      list += fmt::format("{}{}", list.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      list += fmt::format("-{}", cpu);
    }
  }
  return list;
}

}  // namespace gradgauge
