#include "kernels/cpu/cpu_bucket_kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/host_sum.hpp"

namespace gradgauge {
namespace {

// One period of the pattern as it is stored, starting at its shift.
template <class T>
std::array<T, CheckPattern::period> stored_period(const CheckPattern& pattern, std::size_t count) {
  std::array<T, CheckPattern::period> period{};
  for (std::size_t i = 0; i < std::min(count, period.size()); ++i) {
    period[i] = T(static_cast<Arithmetic<T>>(pattern.values[(pattern.shift + i) % period.size()]));
  }
  return period;
}

template <class T>
Mismatches compare_with(const T* values, std::size_t count, const CheckPattern& pattern) {
  const auto period = stored_period<T>(pattern, count);
  Mismatches wrong;
  for (std::size_t first = 0; first < count; first += period.size()) {
    const std::size_t length = std::min(period.size(), count - first);
    if (std::memcmp(values + first, period.data(), length * sizeof(T)) == 0) continue;
    for (std::size_t i = 0; i < length; ++i) {
      const auto found = static_cast<double>(static_cast<Arithmetic<T>>(values[first + i]));
      const auto expected = static_cast<double>(static_cast<Arithmetic<T>>(period[i]));
      if (found == expected) continue;
      if (wrong.count++ == 0) wrong.first = first + i;
    }
  }
  return wrong;
}

}  // namespace

void CpuBucketKernels::pack(PackTable tensors, Elements buffer, Stream /*stream*/) {
  for (const PackedTensor& tensor : std::span(tensors.entries, tensors.size)) {
    host_convert({tensor.data, tensor.count, tensors.type}, buffer.slice(tensor.first, tensor.count));
  }
}

void CpuBucketKernels::unpack(Elements buffer, PackTable tensors, Stream /*stream*/) {
  for (const PackedTensor& tensor : std::span(tensors.entries, tensors.size)) {
    host_convert(buffer.slice(tensor.first, tensor.count), {tensor.data, tensor.count, tensors.type});
  }
}

void CpuBucketKernels::divide(Elements values, double divisor, Stream /*stream*/) {
  host_sum({&values.data, 1}, {&values.data, 1}, values.count, values.type, divisor);
}

void CpuBucketKernels::fill(Elements values, const CheckPattern& pattern) {
  with_type(values.type, [&]<class T>(T) {
    const auto period = stored_period<T>(pattern, values.count);
    for (std::size_t first = 0; first < values.count; first += period.size()) {
      std::memcpy(values.data + first * sizeof(T), period.data(),
                  std::min(period.size(), values.count - first) * sizeof(T));
    }
  });
}

Mismatches CpuBucketKernels::compare(Elements values, const CheckPattern& pattern) {
  return with_type(values.type, [&]<class T>(T) {
    return compare_with(reinterpret_cast<const T*>(values.data), values.count, pattern);
  });
}

}  // namespace gradgauge
