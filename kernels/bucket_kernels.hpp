#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.hpp"
#include "kernels/check_pattern.hpp"
#include "kernels/device.hpp"

namespace gradgauge {

// Elements of one type in device memory.
struct Elements {
  std::byte* data = nullptr;
  std::size_t count = 0;
  DType type = DType::f32;

  std::size_t bytes() const { return count * size_of(type); }
  Elements slice(std::size_t first, std::size_t length) const { return {data + first * size_of(type), length, type}; }
};

// A tensor's place in a fusion buffer. A table of them is sorted by `first`.
struct PackedTensor {
  std::byte* data;
  std::size_t first;  // in elements
  std::size_t count;
};

// A table of tensors of one type, itself in device memory.
struct PackTable {
  const PackedTensor* entries = nullptr;
  std::size_t size = 0;
  DType type = DType::f32;
};

struct Mismatches {
  std::uint64_t count = 0;
  std::uint64_t first = 0;  // the lowest wrong position
};

// What the collectives and their benchmarks need of a device. Each call is one launch, however many tensors it covers.
class BucketKernels {
 public:
  virtual ~BucketKernels() = default;

  // The buffer has the tensors' type or, for f32 and f64, a 16-bit one.
  virtual void pack(PackTable tensors, Elements buffer, Stream stream) = 0;
  virtual void unpack(Elements buffer, PackTable tensors, Stream stream) = 0;
  // In place. Integers round towards zero.
  virtual void divide(Elements values, double divisor, Stream stream) = 0;

  // On the compute stream. `compare` waits for its answer, and counts a NaN as wrong.
  virtual void fill(Elements values, const CheckPattern& pattern) = 0;
  virtual Mismatches compare(Elements values, const CheckPattern& pattern) = 0;
};

}  // namespace gradgauge
