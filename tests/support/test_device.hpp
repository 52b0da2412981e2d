#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace gradgauge::testing {

// A new device of the back end that this test program was linked for. Tests reach its memory only through copies.
std::unique_ptr<Device> test_device();

}  // namespace gradgauge::testing
