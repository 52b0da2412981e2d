#include <atomic>

#include "collectives/launch.hpp"
#include "kernels/gpu.hpp"
#include "tests/support/test_device.hpp"

namespace gradgauge::testing {

// Each rank and each replica thread has a GPU of its own. The first has GPU 1, where a call that forgets to set the
// thread's current device does not work by luck.
std::unique_ptr<Device> test_device() {
  static std::atomic<int> threads = 0;
  thread_local const int own = 1 + launcher_rank() + threads++;
  return make_cuda_device(own % static_cast<int>(visible_gpus().size()));
}

}  // namespace gradgauge::testing
