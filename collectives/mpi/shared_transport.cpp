// Arenas lie in windows that the ranks of a node share, and a bucket is cut into one slice for each of several of them.
//
// On one node, a rank sums its slice over all the arenas, scales it and writes it back to all, in one pass.
// On several, it sums its slice into its own arena, reduces that with its lane (the ranks that hold the same slice on
// the other nodes) through the library or a ring, and then scales and writes it to all. A barrier before and one after
// are the only other communication within the node.
#include <algorithm>
#include <cstring>
#include <list>
#include <optional>

#include "collectives/mpi/mpi_group.hpp"
#include "collectives/mpi/ring.hpp"
#include "collectives/mpi/shared_window.hpp"
#include "collectives/slices.hpp"
#include "core/error.hpp"
#include "kernels/cpu/host_sum.hpp"

namespace gradgauge::mpi {
namespace {

class SharedTransport final : public Transport {
 public:
  SharedTransport(MpiGroup& group, const TransportOptions& options)
      : group_(group), placement_(group.placement()), barrier_(group, group.node()), copies_(placement_.local_size) {
    if (placement_.nodes == 1 || placement_.local_rank >= group.lanes()) return;
    if (options.algorithm == Algorithm::ring) {
      ring_.emplace(group.lane(), options.segment_bytes);
    } else {
      library_.emplace(group.lane(), options.piece_bytes);
    }
  }

  Memory allocate(std::size_t bytes) override {
    const auto window = windows_.emplace(windows_.end(), group_, group_.node(), bytes);
    return {window->block(placement_.local_rank), [this, window](std::byte*) { windows_.erase(window); }};
  }

  void allreduce(Elements values, double divisor) override {
    const Elements slice = take_slice(values);
    barrier_.wait();
    if (placement_.nodes == 1) {
      host_sum(copies_, copies_, slice.count, slice.type, divisor);
    } else if (slice.count > 0) {
      const double early = early_divisor(slice.type, divisor);
      host_sum(copies_, {&slice.data, 1}, slice.count, slice.type, early);
      ring_ ? ring_->sum(slice) : library_->sum(slice);
      host_sum({&slice.data, 1}, copies_, slice.count, slice.type, divisor / early);
    }
    barrier_.wait();
  }

  void broadcast(Elements values, int root) override {
    Elements slice = take_slice(values);
    const int root_node = placement_.node_of[root];
    if (root_node == placement_.node_of[placement_.rank]) slice.data = copies_[group_.local_rank_of(root)];
    barrier_.wait();
    if (placement_.nodes > 1 && slice.count > 0) {
      ring_ ? ring_->broadcast(slice, root_node) : library_->broadcast(slice, root_node);
    }
    constexpr std::size_t block = std::size_t{256} << 10;  // stays in cache while it goes to each arena
    for (std::size_t first = 0; first < slice.bytes(); first += block) {
      for (std::byte* copy : copies_) {
        if (copy != slice.data) std::memcpy(copy + first, slice.data + first, std::min(block, slice.bytes() - first));
      }
    }
    barrier_.wait();
  }

 private:
  // This rank's share of `values`, which may be empty. Points copies_ at the same place in every local arena.
  Elements take_slice(Elements values) {
    // A further slice is worth a cache line's trip within a node, and a message between nodes.
    const std::size_t least_bytes = placement_.nodes == 1 ? 1024 : std::size_t{16} << 10;
    const Elements slice = slice_of(values, placement_.local_rank, group_.lanes(), least_bytes);
    for (const SharedWindow& window : windows_) {
      std::byte* own = window.block(placement_.local_rank);
      if (std::less{}(values.data, own) || std::less{}(own + window.bytes(), values.data + values.bytes())) continue;
      for (int rank = 0; rank < placement_.local_size; ++rank) copies_[rank] = window.block(rank) + (slice.data - own);
      return slice;
    }
    throw bad_input("a bucket lies outside the memory that its transport allocated");
  }

  MpiGroup& group_;
  const Placement& placement_;
  NodeBarrier barrier_;
  std::list<SharedWindow> windows_;
  std::vector<std::byte*> copies_;  // by local rank
  std::optional<Ring> ring_;
  std::optional<LibraryCalls> library_;
};

}  // namespace

std::unique_ptr<Transport> make_shared_transport(MpiGroup& group, const TransportOptions& options) {
  return std::make_unique<SharedTransport>(group, options);
}

}  // namespace gradgauge::mpi
