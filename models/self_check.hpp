// The part of a GPU run's self-check that puts the kernels together.
#pragma once

#include "kernels/device.hpp"

namespace gradgauge {

// Takes one training step of a small residual network on `device` and on the CPU, and throws a wrong result if the
// loss, the gradients or the loss after the update differ. The device must multiply in fp32.
void self_check_training(Device& device);

}  // namespace gradgauge
