gradgauge_library(kernels FOLDERS cpu PUBLIC gradgauge::core PRIVATE BLAS::BLAS hwy::hwy OpenMP::OpenMP_CXX)
