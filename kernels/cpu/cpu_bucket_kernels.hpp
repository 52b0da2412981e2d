#pragma once

#include "kernels/bucket_kernels.hpp"

namespace gradgauge {

class CpuBucketKernels final : public BucketKernels {
 public:
  void pack(PackTable tensors, Elements buffer, Stream stream) override;
  void unpack(Elements buffer, PackTable tensors, Stream stream) override;
  void divide(Elements values, double divisor, Stream stream) override;
  void fill(Elements values, const CheckPattern& pattern) override;
  Mismatches compare(Elements values, const CheckPattern& pattern) override;
};

}  // namespace gradgauge
