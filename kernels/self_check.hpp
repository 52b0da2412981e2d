// The part of a GPU run's self-check that covers one device's arithmetic.
#pragma once

#include "kernels/device.hpp"
#include "kernels/gpu.hpp"

namespace gradgauge {

// Runs each kernel and each form of matrix product on odd sizes, on `device` and on the CPU. Throws a wrong result that
// names the first to differ. `mode` is the device's own.
void self_check_kernels(Device& device, MathMode mode);

}  // namespace gradgauge
