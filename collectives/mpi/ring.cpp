// The sum cuts the values into one chunk a rank. In step s, rank r sends chunk r - s and receives chunk r - s - 1.
// For n - 1 steps it adds what it receives (reduce-scatter), and for n - 1 more it keeps it (allgather), so each link
// carries 2(n - 1)/n of the bytes and every rank ends with the same bits. Chunks travel in segments, and a segment goes
// on as soon as it has arrived, so the links stay busy from one step to the next.
#include "collectives/mpi/ring.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/host_sum.hpp"

namespace gradgauge::mpi {
namespace {

std::size_t divided_up(std::size_t total, std::size_t part) { return (total + part - 1) / part; }

// Part `index` of `values`, when parts have `length` elements. Those past the end are empty.
Elements part_of(Elements values, std::size_t index, std::size_t length) {
  const std::size_t first = std::min(index * length, values.count);
  return values.slice(first, std::min(length, values.count - first));
}

void wait_for(MPI_Request& request) { check(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait"); }

}  // namespace

Ring::Ring(const Communicator& communicator, std::size_t segment_bytes)
    : communicator_(communicator),
      rank_(communicator.rank()),
      size_(communicator.size()),
      segment_bytes_(std::max<std::size_t>(8, segment_bytes / 8 * 8)),
      incoming_(window * segment_bytes_) {
  sends_.fill(MPI_REQUEST_NULL);
  receives_.fill(MPI_REQUEST_NULL);
}

// Both ends know which segments are empty, and leave them out.
void Ring::post_send(std::size_t index, Elements segment) {
  MPI_Request& request = sends_[index % window];
  wait_for(request);
  if (segment.count == 0) return;
  check(MPI_Isend(segment.data, static_cast<int>(segment.bytes()), MPI_BYTE, (rank_ + 1) % size_, 0, communicator_,
                  &request),
        "MPI_Isend");
}

void Ring::post_receive(std::size_t index, Elements segment) {
  if (segment.count == 0) return;
  check(MPI_Irecv(segment.data, static_cast<int>(segment.bytes()), MPI_BYTE, (rank_ + size_ - 1) % size_, 0,
                  communicator_, &receives_[index % window]),
        "MPI_Irecv");
}

void Ring::finish_sends() {
  for (MPI_Request& request : sends_) wait_for(request);
}

void Ring::sum(Elements values) {
  if (values.count == 0) return;
  const auto ranks = static_cast<std::size_t>(size_);
  const std::size_t chunk_length = divided_up(values.count, ranks);
  const std::size_t segment_length = segment_bytes_ / size_of(values.type);
  const std::size_t per_step = divided_up(chunk_length, segment_length);
  const std::size_t reducing = (ranks - 1) * per_step;
  const std::size_t total = 2 * reducing;

  // What message `index` carries away from here. Message index + per_step carries on what message `index` brought.
  const auto outgoing = [&](std::size_t index) {
    const std::size_t chunk = (rank_ + 2 * ranks - index / per_step) % ranks;
    return part_of(part_of(values, chunk, chunk_length), index % per_step, segment_length);
  };
  const auto arrival = [&](std::size_t index) {
    return Elements{&incoming_[index % window * segment_bytes_], outgoing(index + per_step).count, values.type};
  };

  std::size_t received = 0;
  std::size_t sent = 0;
  for (std::size_t index = 0; index < total; ++index) {
    for (; received < std::min(total, index + window); ++received) post_receive(received, arrival(received));
    for (; sent < std::min(total, index + std::min(window, per_step)); ++sent) post_send(sent, outgoing(sent));
    wait_for(receives_[index % window]);
    const Elements own = outgoing(index + per_step);
    if (index < reducing) {
      const std::array<std::byte*, 2> operands{arrival(index).data, own.data};
      host_sum(operands, {&own.data, 1}, own.count, own.type, 1);
    } else {
      // This segment left in the first half. MPI owns it until that send is waited for.
      if (index - reducing + window >= sent) wait_for(sends_[(index - reducing) % window]);
      std::memcpy(own.data, arrival(index).data, own.bytes());
    }
  }
  finish_sends();
}

void Ring::broadcast(Elements values, int root) {
  const std::size_t segment_length = segment_bytes_ / size_of(values.type);
  const std::size_t total = divided_up(values.count, segment_length);
  std::size_t received = rank_ == root ? total : 0;
  for (std::size_t index = 0; index < total; ++index) {
    for (; received < std::min(total, index + window); ++received) {
      post_receive(received, part_of(values, received, segment_length));
    }
    wait_for(receives_[index % window]);
    if ((rank_ + 1) % size_ != root) post_send(index, part_of(values, index, segment_length));
  }
  finish_sends();
}

}  // namespace gradgauge::mpi
