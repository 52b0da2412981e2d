// A CPU that lacks the instruction sets in DISABLED_TARGETS, and so takes the paths of an older processor.
#include <hwy/targets.h>

#include <stdexcept>

#include "tests/support/test_device.hpp"

namespace gradgauge::testing {

std::unique_ptr<Device> test_device() {
  hwy::DisableTargets(DISABLED_TARGETS);
  auto device = make_cpu_device(2);
  const std::string& libraries = device->info().libraries;
  if (libraries.find(ABSENT_TEXT) != std::string::npos) throw std::logic_error("the device still has " + libraries);
  return device;
}

}  // namespace gradgauge::testing
