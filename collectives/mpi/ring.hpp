#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "collectives/mpi/mpi_calls.hpp"

namespace gradgauge::mpi {

// Collectives on host memory over point-to-point messages, each rank sending only to the next.
class Ring {
 public:
  Ring(const Communicator& communicator, std::size_t segment_bytes);

  void sum(Elements values);
  void broadcast(Elements values, int root);

 private:
  static constexpr std::size_t window = 16;  // segments in flight each way

  void post_send(std::size_t index, Elements segment);
  void post_receive(std::size_t index, Elements segment);
  void finish_sends();

  MPI_Comm communicator_;
  int rank_;
  int size_;
  std::size_t segment_bytes_;
  std::vector<std::byte> incoming_;  // [window, segment_bytes]
  std::array<MPI_Request, window> sends_{};
  std::array<MPI_Request, window> receives_{};
};

}  // namespace gradgauge::mpi
