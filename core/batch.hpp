#pragma once

#include <cstdint>

namespace gradgauge {

// What ranking needs to know of a batch of click rows. Host memory, each [size].
struct DisplayRows {
  const std::int64_t* display_ids = nullptr;
  const std::int32_t* labels = nullptr;
  const float* true_scores = nullptr;  // the generator's; null for other data
};

// One rank's samples for one step, in device memory.
struct Batch {
  const float* inputs = nullptr;         // [size, ...the model's input shape]
  const std::int32_t* labels = nullptr;  // [size]
  int size = 0;

  // Click data only: a block [size, slots] for each id feature, one after the other. −1 pads a list.
  const std::int32_t* ids = nullptr;
  // Laid out like `ids`: each block's positions, by rising id (see sort_ids). Only training on a GPU reads it.
  const std::int32_t* id_order = nullptr;
  DisplayRows displays;  // only where click data is evaluated; valid until the source's next batch
};

}  // namespace gradgauge
