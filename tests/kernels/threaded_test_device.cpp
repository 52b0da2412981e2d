#include "tests/support/test_device.hpp"

namespace gradgauge::testing {

// Six threads can be split by images, by channels or by both, and small work leaves some of them idle.
std::unique_ptr<Device> test_device() { return make_cpu_device(6); }

}  // namespace gradgauge::testing
