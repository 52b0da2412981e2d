// The way of a batch from host memory to a device.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "data/batch_source.hpp"
#include "kernels/device.hpp"

namespace gradgauge {

struct BatchShape {
  std::size_t samples = 0;
  std::size_t sample_values = 0;
  std::size_t sample_ids = 0;
  bool has_id_order = false;

  std::size_t bytes() const {
    return samples * (sample_values * sizeof(float) + (1 + sample_ids * (has_id_order ? 2 : 1)) * sizeof(std::int32_t));
  }
  // What a thread claims at a time. It is enough work that the lock costs nothing beside it: 16 images of 32x32.
  std::size_t samples_per_piece() const { return std::max<std::size_t>(1, 49152 / sample_values); }
};

struct BatchBuffer {
  Array<float> inputs;
  Array<std::int32_t> labels;
  Array<std::int32_t> ids;  // these two are null where the shape has none
  Array<std::int32_t> id_order;

  static BatchBuffer pinned(Device& device, BatchShape shape);
  static BatchBuffer on_device(Device& device, BatchShape shape);

  Batch first(int size) const { return {inputs.data(), labels.data(), size, ids.data(), id_order.data()}; }
};

// Queues the copy of a batch in pinned memory on `stream`.
void upload_batch(Device& device, const Batch& from, std::size_t sample_values, const BatchBuffer& to, Stream stream);

// A host source is a BatchSource whose batches lie in pinned memory. Until a seek(), it leaves its last two batches
// untouched, so that one can be copied while the next is made.
inline constexpr int held_host_batches = 2;

// On a host device, `host_source` itself. Otherwise a source that copies its batches into two device buffers on the
// input stream, one step ahead of their use.
std::unique_ptr<BatchSource> stage_on(Device& device, std::unique_ptr<BatchSource> host_source, BatchShape shape);

}  // namespace gradgauge
