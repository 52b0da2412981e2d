// Work of two ranks at a time, among the ranks of run_on_all_ranks.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "collectives/group.hpp"

namespace gradgauge {

// Collective. The group of this rank and `partner`, who must name this rank; null for a partner of -1.
std::unique_ptr<Group> make_pair_group(Group& world, int partner);

// Both ranks of `pair` send and receive at once. The messages are in host memory, equally long and under 2 GiB.
void swap_messages(Group& pair, std::span<const std::byte> sent, std::span<std::byte> received);

// A barrier that leaves the CPU to others while it waits, and so may end some milliseconds late.
void sleeping_barrier(Group& group);

}  // namespace gradgauge
