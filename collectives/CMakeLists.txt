gradgauge_library(collectives FOLDERS mpi PUBLIC gradgauge::kernels Threads::Threads PRIVATE MPI::MPI_CXX)
