#pragma once

#include <cstdint>

namespace gradgauge {

// One rank's samples for one step, in device memory.
struct Batch {
  const float* inputs = nullptr;         // [size, ...the model's input shape]
  const std::int32_t* labels = nullptr;  // [size]
  int size = 0;
};

}  // namespace gradgauge
