#include "tests/cuda_sim/simulator/kernel.hpp"

#include <cxxabi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>
#include <typeindex>

#include "tests/cuda_sim/simulator/memory.hpp"
#include "tests/cuda_sim/simulator/queues.hpp"

namespace gradgauge::sim {
namespace {

const std::string& name_of_kernel(const std::type_info& body) {
  static std::map<std::type_index, std::string> names;
  std::string& name = names[body];
  if (name.empty()) {
    char* readable = abi::__cxa_demangle(body.name(), nullptr, nullptr, nullptr);
    name = fmt::format("the kernel {}", readable != nullptr ? readable : body.name());
    std::free(readable);
  }
  return name;
}

// Sizes and counts stay far below the addresses of a position-independent program's heap and stack.
bool is_host_address(std::uintptr_t word, std::byte* address) {
  if (word < std::uintptr_t{1} << 44 || word >= std::uintptr_t{1} << 48) return false;
  unsigned char resident = 0;
  return mincore(address - word % sysconf(_SC_PAGESIZE), 1, &resident) == 0;
}

// The allocations that the arguments point into. A pointer to pageable memory would work here, but not on a GPU.
std::vector<const Allocation*> allocations_in(std::span<const std::uintptr_t> words, const std::string& kernel) {
  std::vector<const Allocation*> found;
  for (const std::uintptr_t& word : words) {
    auto* address = std::bit_cast<std::byte*>(word);
    const Allocation* allocation = allocation_near(address);
    if (allocation == nullptr && is_host_address(word, address)) {
      fault("{} was given pageable host memory, at byte {} of its arguments", kernel,
            (&word - words.data()) * sizeof word);
    }
    if (allocation != nullptr && allocation->space != Space::registered) found.push_back(allocation);
  }
  return found;
}

void run_shuffled(std::size_t count, const RunBlock& run_block) {
  static std::mt19937_64 random(static_cast<int>(settings().schedule));
  std::vector<std::size_t> blocks((count + block_indices - 1) / block_indices);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), random);
  if (settings().defect == Defect::kernel) blocks.pop_back();
  for (const std::size_t block : blocks) {
    const std::uint64_t bits = random();
    run_block(block * block_indices, bits % block_indices | 1, (bits >> 32) % block_indices);  // odd strides reach all
  }
}

}  // namespace

void launch_kernel(cudaStream_t stream, std::size_t count, const std::type_info& body,
                   std::span<const std::uintptr_t> words, RunBlock run_block) {
  Lock lock = lock_machine();
  const std::string& name = name_of_kernel(body);
  Queue& queue = queue_of(stream, name.c_str());
  if (queue.device != use_current_device()) {
    fault("{} was launched on a stream of device {} by a thread whose current device is {}", name, queue.device,
          current_device());
  }
  enqueue(lock, queue, name.c_str(),
          [count, &name, device = queue.device, run_block = std::move(run_block), used = allocations_in(words, name)] {
            run_shuffled(count, run_block);
            for (const Allocation* each : used) {
              if (!each->freed && (each->space == Space::pinned || each->device == device)) check_margins(*each, name);
            }
          });
}

}  // namespace gradgauge::sim
