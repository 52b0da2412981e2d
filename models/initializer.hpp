#pragma once

#include <span>

#include "core/random.hpp"
#include "models/network.hpp"

namespace gradgauge {

// The tensor's initial values from element `first` on. Each is a function of the stream and its position.
void draw_initial_values(const NetworkTensor& tensor, RandomStream random, std::size_t first, std::span<float> values);

}  // namespace gradgauge
