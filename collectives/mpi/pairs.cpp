#include "collectives/pairs.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "collectives/mpi/mpi_group.hpp"

namespace gradgauge {

std::unique_ptr<Group> make_pair_group(Group& world, int partner) {
  const Watchdog::Wait wait(world.watchdog(), "the other ranks");
  const auto members = mpi::Communicator::split(dynamic_cast<mpi::MpiGroup&>(world).all(),
                                                partner < 0 ? MPI_UNDEFINED : std::min(world.rank(), partner), 0);
  return partner < 0 ? nullptr : std::make_unique<mpi::MpiGroup>(members, world.watchdog(), std::nullopt);
}

// The send is posted first. Otherwise the partner's data may get ahead of its answer to our request to send, and the
// two directions then go one after the other.
void swap_messages(Group& pair, std::span<const std::byte> sent, std::span<std::byte> received) {
  const Watchdog::Wait wait(pair.watchdog(), "its partner");
  MPI_Comm both = dynamic_cast<mpi::MpiGroup&>(pair).all();
  const int partner = 1 - pair.rank();
  std::array<MPI_Request, 2> requests{};
  mpi::check(MPI_Isend(sent.data(), static_cast<int>(sent.size()), MPI_BYTE, partner, 0, both, &requests[0]),
             "MPI_Isend");
  mpi::check(MPI_Irecv(received.data(), static_cast<int>(received.size()), MPI_BYTE, partner, 0, both, &requests[1]),
             "MPI_Irecv");
  for (MPI_Request& request : requests) mpi::check(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
}

void sleeping_barrier(Group& group) {
  const Watchdog::Wait wait(group.watchdog(), "the other ranks to take their turns");
  MPI_Request request = MPI_REQUEST_NULL;
  mpi::check(MPI_Ibarrier(dynamic_cast<mpi::MpiGroup&>(group).all(), &request), "MPI_Ibarrier");
  for (int done = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    mpi::check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return;
  }
}

}  // namespace gradgauge
