#pragma once

#include <mpi.h>

#include <span>

namespace gradgauge::sim {

// A copy of MPI_COMM_WORLD for the simulated NCCL's messages, on which an MPI error ends the run.
MPI_Comm private_world();

// Never blocks.
bool all_complete(std::span<MPI_Request> requests);

}  // namespace gradgauge::sim
