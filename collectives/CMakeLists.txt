gradgauge_library(collectives FOLDERS mpi threads PUBLIC gradgauge::kernels Threads::Threads PRIVATE MPI::MPI_CXX)
