#include "kernels/cpu/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/units.hpp"

namespace gradgauge {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

// The number that follows `key` at the start of a line; with no key, the file's first number.
std::optional<std::size_t> number_in(const Path& file, std::string_view key = "") {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    std::size_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) return number;
  }
  return std::nullopt;
}

std::size_t room(std::size_t limit, std::size_t used) { return limit - std::min(limit, used); }

// File cache counts against a group's limit too, but gives way, so it is left out of what is used.
std::size_t room_in_control_groups() {
  std::size_t least = std::numeric_limits<std::size_t>::max();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool version_2 = line.starts_with("0::");
    if (!version_2 && line.find(":memory:") == std::string::npos) continue;
    const Path root = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (Path group = Path(line.substr(line.find('/'))).relative_path();; group = group.parent_path()) {
      if (const auto limit = number_in(root / group / (version_2 ? "memory.max" : "memory.limit_in_bytes"))) {
        const Path usage = root / group / "memory.stat";
        least = std::min(least, room(*limit, number_in(usage, version_2 ? "anon " : "total_rss ").value_or(0) +
                                                 number_in(usage, version_2 ? "shmem " : "total_shmem ").value_or(0)));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

std::size_t available_host_bytes() {
  std::size_t least = room_in_control_groups();
  if (const auto kib = number_in("/proc/meminfo", "MemAvailable:")) least = std::min(least, *kib * 1024);
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    least = std::min(least, room(limit.rlim_cur, number_in("/proc/self/status", "VmSize:").value_or(0) * 1024));
  }
  return least;
}

Memory allocate_host(std::size_t bytes) {
  const bool large = bytes >= huge_page;
  void* block = nullptr;
  // Linux grants more than it has and kills the process on first touch, so ask first.
  if ((large && bytes > available_host_bytes()) ||
      posix_memalign(&block, large ? huge_page : 256, std::max<std::size_t>(bytes, 1)) != 0) {
    throw bad_input("out of memory: {} more is needed, and {} is available", readable_bytes(bytes),
                    readable_bytes(available_host_bytes()));
  }
  if (large) madvise(block, bytes, MADV_HUGEPAGE);
  std::memset(block, 0, bytes);
  return {static_cast<std::byte*>(block), [](std::byte* data) { std::free(data); }};
}

}  // namespace gradgauge
