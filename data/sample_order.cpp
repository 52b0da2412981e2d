#include "data/sample_order.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gradgauge {

SampleOrder::SampleOrder(std::int64_t count, std::int64_t buffer, RandomStream random)
    : buffer_(buffer), random_(random), order_(count) {
  shuffle(0);
}

std::int64_t SampleOrder::at(std::int64_t position) {
  const std::int64_t count = std::ssize(order_);
  if (position / count != pass_) shuffle(position / count);
  return order_[position % count];
}

// The buffer is a window that slides over the array. The chosen sample leaves at its front, and the next one enters
// at its back.
void SampleOrder::shuffle(std::int64_t pass) {
  pass_ = pass;
  const RandomStream random = random_.fork(pass);
  const std::int64_t count = std::ssize(order_);
  std::iota(order_.begin(), order_.end(), 0);
  for (std::int64_t i = 0; i < count; ++i) {
    std::swap(order_[i], order_[i + random.below(i, std::min(buffer_, count - i))]);
  }
}

MixedOrder::MixedOrder(std::int64_t count, std::int64_t buffer, RandomStream random)
    : count_(count), random_(random), buffer_(buffer) {}

std::int64_t MixedOrder::at(std::int64_t position) {
  const std::int64_t size = std::ssize(buffer_);
  if (drawn_ == 0 || position < drawn_) {
    drawn_ = 0;
    for (std::int64_t i = 0; i < size; ++i) buffer_[i] = static_cast<std::int32_t>(i % count_);
  }
  std::int64_t sample = 0;
  for (; drawn_ <= position; ++drawn_) {
    sample = std::exchange(buffer_[random_.below(drawn_, size)], static_cast<std::int32_t>((size + drawn_) % count_));
  }
  return sample;
}

}  // namespace gradgauge
