#include "tests/support/test_device.hpp"

namespace gradgauge::testing {

std::unique_ptr<Device> test_device() { return make_cpu_device(1); }

}  // namespace gradgauge::testing
