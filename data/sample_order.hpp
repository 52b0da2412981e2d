#pragma once

#include <cstdint>
#include <vector>

#include "core/random.hpp"

namespace gradgauge {

// What a rank's data is drawn from. The first label keeps these streams apart from the model's.
enum class DataStream : std::uint8_t { order, pixels, labels, flip, angle, zoom };

inline RandomStream data_stream(std::uint64_t seed, int rank, DataStream purpose) {
  constexpr std::uint64_t data_label = 0x64617461;  // "data"
  return RandomStream{seed}.fork(data_label).fork(rank).fork(static_cast<std::uint64_t>(purpose));
}

// Endless passes over samples 0 to count - 1, through a shuffle buffer that is drained at the end of each pass.
// A buffer of `count` gives a uniform permutation, and a buffer of 1 the plain order.
class SampleOrder {
 public:
  SampleOrder(std::int64_t count, std::int64_t buffer, RandomStream random);

  // The sample at a position of the whole stream. Moving to another pass shuffles that pass alone.
  std::int64_t at(std::int64_t position);

 private:
  void shuffle(std::int64_t pass);

  std::int64_t buffer_;
  RandomStream random_;
  std::int64_t pass_ = 0;
  std::vector<std::int32_t> order_;  // of pass_
};

// The same passes through a shuffle buffer that is never drained, so that they mix.
class MixedOrder {
 public:
  MixedOrder(std::int64_t count, std::int64_t buffer, RandomStream random);

  // Going forward costs a random number for each position that is passed, and going back starts again.
  std::int64_t at(std::int64_t position);

 private:
  std::int64_t count_;
  RandomStream random_;
  std::vector<std::int32_t> buffer_;
  std::int64_t drawn_ = 0;
};

}  // namespace gradgauge
