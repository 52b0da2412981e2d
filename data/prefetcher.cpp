#include "data/prefetcher.hpp"

#include <algorithm>
#include <system_error>

#include "core/error.hpp"

namespace gradgauge {

Prefetcher::Prefetcher(Device& device, BatchShape shape, std::vector<Worker> workers)
    : batch_(static_cast<std::int64_t>(shape.samples)),
      sample_values_(shape.sample_values),
      piece_(static_cast<std::int64_t>(shape.samples_per_piece())),
      workers_(std::move(workers)) {
  for (BatchBuffer& buffer : buffers_) buffer = BatchBuffer::pinned(device, shape);
  threads_.reserve(workers_.size());
  try {
    for (const Worker& worker : workers_) threads_.emplace_back([this, &worker] { work(worker); });
  } catch (const std::system_error& error) {
    stop();
    throw bad_input("cannot start {} input threads: {}", workers_.size(), error.what());
  }
}

Prefetcher::~Prefetcher() { stop(); }

void Prefetcher::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_room_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Prefetcher::seek(std::int64_t step) {
  std::unique_lock lock(mutex_);
  if (step == step_) return;
  is_paused_ = true;
  has_progressed_.wait(lock, [this] { return busy_ == 0; });
  is_paused_ = false;
  filled_.fill(0);
  step_ = step;
  unclaimed_ = step * batch_;
  lock.unlock();
  has_room_.notify_all();
}

Batch Prefetcher::next() {
  std::unique_lock lock(mutex_);
  const std::int64_t slot = step_ % buffer_count;
  has_progressed_.wait(lock, [&] { return filled_[slot] == batch_; });
  filled_[slot] = 0;
  ++step_;
  lock.unlock();
  has_room_.notify_all();
  return buffers_[slot].first(static_cast<int>(batch_));
}

void Prefetcher::work(const Worker& worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    has_room_.wait(lock,
                   [this] { return is_stopping_ || (!is_paused_ && unclaimed_ / batch_ < step_ + batches_ahead); });
    if (is_stopping_) return;
    const std::int64_t position = unclaimed_;
    const std::int64_t slot = position / batch_ % buffer_count;
    const std::int64_t first = position % batch_;
    const std::int64_t count = std::min(piece_, batch_ - first);
    unclaimed_ += count;
    ++busy_;
    lock.unlock();

    const BatchBuffer& buffer = buffers_[slot];
    for (std::int64_t i = 0; i < count; ++i) {
      buffer.labels.data()[first + i] = worker(position + i, buffer.inputs.data() + (first + i) * sample_values_);
    }

    lock.lock();
    --busy_;
    filled_[slot] += count;
    if (filled_[slot] == batch_ || is_paused_) has_progressed_.notify_one();
  }
}

}  // namespace gradgauge
