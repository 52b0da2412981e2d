#include "data/staging.hpp"

#include <array>
#include <exception>

namespace gradgauge {
namespace {

class StagedSource final : public BatchSource {
 public:
  StagedSource(Device& device, std::unique_ptr<BatchSource> host_source, BatchShape shape)
      : device_(device), host_source_(std::move(host_source)), shape_(shape), computed_(device.make_event()) {
    for (Slot& slot : slots_) slot = {BatchBuffer::on_device(device, shape), device.make_event()};
  }

  // Queued work may still use the buffers.
  ~StagedSource() override {
    try {
      device_.synchronize(Stream::input);
      device_.synchronize(Stream::compute);
    } catch (const std::exception&) {  // a device that has failed runs nothing more
    }
  }

  const DataInfo& info() const override { return host_source_->info(); }

  void seek(std::int64_t step) override {
    device_.synchronize(Stream::input);
    host_source_->seek(step);
    is_ahead_ = false;
  }

  std::optional<Batch> next() override {
    if (!is_ahead_) stage(slots_[turn_]);
    is_ahead_ = true;
    const Slot& slot = slots_[turn_];
    if (slot.batch.size == 0) return std::nullopt;
    slot.copied->hold(Stream::compute);
    turn_ = (turn_ + 1) % slots_.size();
    stage(slots_[turn_]);
    return slot.batch;
  }

 private:
  struct Slot {
    BatchBuffer buffer;
    std::unique_ptr<Event> copied;
    Batch batch;  // of size 0 past the end of the data
  };

  void stage(Slot& slot) {
    slot.copied->synchronize();  // the host source is about to reuse the memory that this slot was last filled from
    const std::optional<Batch> batch = host_source_->next();
    slot.batch = slot.buffer.first(batch ? batch->size : 0);
    if (!batch) return;
    slot.batch.displays = batch->displays;
    computed_->record(Stream::compute);  // all work on the slot's old batch has been queued by now
    computed_->hold(Stream::input);
    upload_batch(device_, *batch, shape_.sample_values, slot.buffer, Stream::input);
    slot.copied->record(Stream::input);
  }

  Device& device_;
  std::unique_ptr<BatchSource> host_source_;
  BatchShape shape_;
  std::unique_ptr<Event> computed_;
  std::array<Slot, held_host_batches> slots_;
  std::size_t turn_ = 0;
  bool is_ahead_ = false;  // slots_[turn_] has been given the next batch
};

BatchBuffer make_buffer(Device& device, Memory (Device::*allocate)(std::size_t), BatchShape shape) {
  const auto array = [&]<class T>(T /*kind*/, std::size_t per_sample) {
    const std::size_t count = shape.samples * per_sample;
    return count > 0 ? Array<T>((device.*allocate)(count * sizeof(T)), count) : Array<T>();
  };
  return {array(float{}, shape.sample_values), array(std::int32_t{}, 1), array(std::int32_t{}, shape.sample_ids),
          array(std::int32_t{}, shape.has_id_order ? shape.sample_ids : 0)};
}

}  // namespace

BatchBuffer BatchBuffer::pinned(Device& device, BatchShape shape) {
  return make_buffer(device, &Device::allocate_pinned, shape);
}

BatchBuffer BatchBuffer::on_device(Device& device, BatchShape shape) {
  return make_buffer(device, &Device::allocate, shape);
}

void upload_batch(Device& device, const Batch& from, std::size_t sample_values, const BatchBuffer& to, Stream stream) {
  device.upload(to.inputs.data(), from.inputs, from.size * sample_values * sizeof(float), stream);
  device.upload(to.labels.data(), from.labels, from.size * sizeof(std::int32_t), stream);
  const std::size_t id_bytes = to.ids.size() / to.labels.size() * from.size * sizeof(std::int32_t);
  if (from.ids != nullptr) device.upload(to.ids.data(), from.ids, id_bytes, stream);
  if (from.id_order != nullptr) device.upload(to.id_order.data(), from.id_order, id_bytes, stream);
}

std::unique_ptr<BatchSource> stage_on(Device& device, std::unique_ptr<BatchSource> host_source, BatchShape shape) {
  if (device.info().is_host) return host_source;
  return std::make_unique<StagedSource>(device, std::move(host_source), shape);
}

}  // namespace gradgauge
