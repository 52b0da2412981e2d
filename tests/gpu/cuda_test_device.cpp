#include "collectives/launch.hpp"
#include "kernels/gpu.hpp"
#include "tests/support/test_device.hpp"

namespace gradgauge::testing {

// For the ranks of one node, of which each sees all its GPUs or only its own.
std::unique_ptr<Device> test_device() {
  return make_cuda_device(launcher_rank() % static_cast<int>(visible_gpus().size()));
}

}  // namespace gradgauge::testing
