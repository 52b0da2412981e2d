// Makes an endless stream of full batches ahead of their use, on threads, in order.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "data/staging.hpp"

namespace gradgauge {

// The queue is a ring of pinned buffers. Threads claim pieces of a batch in stream order, so that they all work on the
// batch that is needed first and the queue's memory does not grow with their number.
class Prefetcher {
 public:
  static constexpr int batches_ahead = 2;
  static constexpr int buffer_count = held_host_batches + batches_ahead;

  // Writes the sample at `position` of the stream to `inputs`, and returns its label. It must not throw.
  using Worker = std::function<std::int32_t(std::int64_t position, float* inputs)>;

  // Starts a thread for each worker.
  Prefetcher(Device& device, BatchShape shape, std::vector<Worker> workers);
  Prefetcher(const Prefetcher&) = delete;
  ~Prefetcher();

  // As for a host source (staging.hpp).
  void seek(std::int64_t step);
  Batch next();

 private:
  void work(const Worker& worker);
  void stop();

  const std::int64_t batch_;
  const std::size_t sample_values_;
  const std::int64_t piece_;  // samples that a thread claims at a time
  const std::vector<Worker> workers_;
  std::array<BatchBuffer, buffer_count> buffers_;  // step s is in s % buffer_count

  std::mutex mutex_;  // guards all below
  std::condition_variable has_room_;
  std::condition_variable has_progressed_;
  std::array<std::int64_t, buffer_count> filled_{};  // samples
  std::int64_t step_ = 0;                            // that next() gives
  std::int64_t unclaimed_ = 0;                       // the first position that no thread has taken
  int busy_ = 0;                                     // threads that are writing a piece
  bool is_paused_ = false;
  bool is_stopping_ = false;

  std::vector<std::thread> threads_;
};

}  // namespace gradgauge
