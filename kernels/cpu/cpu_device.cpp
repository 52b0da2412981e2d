#include <cstring>

#include "core/clock.hpp"
#include "kernels/cpu/cpu_bucket_kernels.hpp"
#include "kernels/cpu/cpu_math.hpp"
#include "kernels/cpu/host_memory.hpp"
#include "kernels/cpu/host_sum.hpp"
#include "kernels/device.hpp"

namespace gradgauge {
namespace {

class CpuEvent final : public Event {
 public:
  void record(Stream /*stream*/) override { time_ = now(); }
  void hold(Stream /*stream*/) override {}
  void synchronize() override {}
  double seconds_since(const Event& earlier) const override {
    return time_ - static_cast<const CpuEvent&>(earlier).time_;
  }

 private:
  double time_ = 0;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads)
      : math_(make_cpu_math(threads)), info_{.kind = "cpu", .libraries = cpu_math_libraries()} {}

  const DeviceInfo& info() const override { return info_; }

  Memory allocate(std::size_t bytes) override { return allocate_host(bytes); }
  Memory allocate_pinned(std::size_t bytes) override { return allocate_host(bytes); }
  std::size_t available_bytes() const override { return available_host_bytes(); }

  void upload(void* to, const void* from_host, std::size_t bytes, Stream stream) override {
    copy(to, from_host, bytes, stream);
  }
  void download(void* to_host, const void* from, std::size_t bytes, Stream stream) override {
    if (bytes < std::size_t{1} << 20) return copy(to_host, from, bytes, stream);
    host_copy_past_caches(static_cast<std::byte*>(to_host), static_cast<const std::byte*>(from), bytes);  // a commit
  }
  void copy(void* to, const void* from, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void zero(void* to, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memset(to, 0, bytes);
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(); }
  void synchronize(Stream /*stream*/) override {}

  BucketKernels& bucket_kernels() override { return bucket_kernels_; }
  Math& math() override { return *math_; }

 private:
  CpuBucketKernels bucket_kernels_;
  std::unique_ptr<Math> math_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Device> make_cpu_device(int threads) { return std::make_unique<CpuDevice>(threads); }

}  // namespace gradgauge
