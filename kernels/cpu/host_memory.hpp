#pragma once

#include <cstddef>

#include "kernels/device.hpp"

namespace gradgauge {

// Zeroed, on a 256-byte boundary, with its pages already mapped so that no timed step pays for them.
Memory allocate_host(std::size_t bytes);

// What this process may still take: the least of the node's available memory, the room left under its control
// groups (a Slurm job's --mem) and the room under `ulimit -v`.
std::size_t available_host_bytes();

}  // namespace gradgauge
