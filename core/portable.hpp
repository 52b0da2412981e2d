#pragma once

// Marks a function that kernels call on the host and on a GPU alike.
#ifdef __CUDACC__
#define GRADGAUGE_PORTABLE __host__ __device__ inline
#else
#define GRADGAUGE_PORTABLE inline
#endif
