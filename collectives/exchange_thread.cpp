#include "collectives/exchange_thread.hpp"

#include <utility>

namespace gradgauge {

ExchangeThread::ExchangeThread() : thread_([this] { serve(); }) {}

ExchangeThread::~ExchangeThread() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  released_changed_.notify_one();
  thread_.join();
}

void ExchangeThread::release(const Task& task, std::size_t count) {
  {
    const std::lock_guard lock(mutex_);
    task_ = &task;
    released_ = count;
  }
  released_changed_.notify_one();
}

std::size_t ExchangeThread::reclaim() {
  std::unique_lock lock(mutex_);
  released_ = 0;
  went_idle_.wait(lock, [this] { return !running_; });
  const std::size_t done = std::exchange(done_, 0);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return done;
}

void ExchangeThread::abandon() noexcept {
  try {
    reclaim();
  } catch (...) {  // the failure that made the caller give up is the one to report
  }
}

void ExchangeThread::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    released_changed_.wait(lock, [this] { return closing_ || (done_ < released_ && !failure_); });
    if (closing_) return;
    const Task& task = *task_;
    const std::size_t index = done_;
    running_ = true;
    lock.unlock();
    std::exception_ptr failure;
    try {
      task(index);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    running_ = false;
    ++done_;
    went_idle_.notify_one();
  }
}

}  // namespace gradgauge
