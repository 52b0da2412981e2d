// Our own matrix product, for processors with wide vectors.
#pragma once

#include "kernels/cpu/gemm.hpp"

namespace gradgauge {

struct PackedGemm {
  void (*multiply)(const Gemm& gemm, float* packing);
  int vector_bits;
};

// The best that this processor runs, or null where it has neither AVX2 nor AVX-512.
const PackedGemm* packed_gemm();

}  // namespace gradgauge
