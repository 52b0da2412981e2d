// Math::softmax_cross_entropy, for math.cu. Up to 32 indices share a row: each finds the largest of its logits and
// sums their exponentials, and a second kernel joins those parts.
#pragma once

#include <cmath>

#include "kernels/cuda/column_sums.hpp"

namespace gradgauge::cuda {

struct Exponentials {
  double sum;  // of exp(logit − largest)
  float largest;
  int best;  // the first class with that logit
};

// The rows that are in scratch at one time, and the parts of each.
struct SoftmaxRows {
  static constexpr std::size_t most = 4096;

  explicit SoftmaxRows(Table shape)
      : count(std::min(shape.rows, most)), classes(shape.channels), parts(std::clamp(shape.channels / 8, 1, 32)) {}
  std::size_t scratch_count() const { return count * (sizeof(Sums) + parts * sizeof(Exponentials)) / sizeof(float); }

  std::size_t count;
  int classes;
  int parts;
};

struct SumExponentials {
  SoftmaxRows rows;
  const float* logits;
  Exponentials* parts;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const float* z = logits + index / rows.parts * rows.classes;
    const auto first = static_cast<int>(index % rows.parts);
    Exponentials part{0, z[first], first};
    for (int c = first + rows.parts; c < rows.classes; c += rows.parts) {
      if (z[c] > part.largest) part = {0, z[c], c};
    }
    const float shift = part.largest == -INFINITY ? 0 : part.largest;
    for (int c = first; c < rows.classes; c += rows.parts) part.sum += expf(z[c] - shift);
    parts[index] = part;
  }
};

// Leaves a row's whole in its first part, and adds its loss and hit to `scores`.
struct ScoreRow {
  SoftmaxRows rows;
  const float* logits;
  const std::int32_t* labels;
  Exponentials* parts;
  Sums* scores;
  Write write;

  GRADGAUGE_PORTABLE void operator()(std::size_t row) const {
    Exponentials* own = parts + row * rows.parts;
    Exponentials whole{0, own[0].largest, own[0].best};
    for (int i = 1; i < rows.parts; ++i) {
      const bool earlier_tie = own[i].largest == whole.largest && own[i].best < whole.best;
      if (own[i].largest > whole.largest || earlier_tie) whole = {0, own[i].largest, own[i].best};
    }
    for (int i = 0; i < rows.parts; ++i) whole.sum += own[i].sum * expf(own[i].largest - whole.largest);
    own[0] = whole;

    const int label = labels[row];
    const bool known = label >= 0 && label < rows.classes;
    Sums score = write == Write::add ? scores[row] : Sums{};
    score.first += known ? log(whole.sum) + whole.largest - logits[row * rows.classes + label] : NAN;
    score.second += whole.best == label ? 1 : 0;
    scores[row] = score;
  }
};

struct LogitGradient {
  SoftmaxRows rows;
  const float* logits;
  const std::int32_t* labels;
  const Exponentials* parts;
  float* dlogits;
  double batch;

  GRADGAUGE_PORTABLE void operator()(std::size_t at) const {
    const std::size_t row = at / rows.classes;
    const Exponentials whole = parts[row * rows.parts];
    const double wanted = static_cast<int>(at % rows.classes) == labels[row] ? 1 : 0;
    dlogits[at] = static_cast<float>((expf(logits[at] - whole.largest) / whole.sum - wanted) / batch);
  }
};

struct WriteMetrics {
  float* metrics;
  double batch;

  GRADGAUGE_PORTABLE void operator()(std::size_t /*channel*/, Sums totals) const {
    metrics[0] = static_cast<float>(totals.first / batch);
    metrics[1] = static_cast<float>(totals.second / batch);
  }
};

inline void softmax_cross_entropy(cudaStream_t stream, Table shape, const float* logits, const std::int32_t* labels,
                                  float* dlogits, float* metrics, float* scratch) {
  const SoftmaxRows rows(shape);
  const auto batch = static_cast<double>(shape.rows);
  auto* scores = reinterpret_cast<Sums*>(scratch);
  auto* parts = reinterpret_cast<Exponentials*>(scores + rows.count);
  for (std::size_t first = 0; first < shape.rows; first += rows.count) {
    const std::size_t count = std::min(rows.count, shape.rows - first);
    const std::size_t at = first * rows.classes;
    launch(stream, count * rows.parts, SumExponentials{rows, logits + at, parts});
    launch(stream, count,
           ScoreRow{rows, logits + at, labels + first, parts, scores, first == 0 ? Write::overwrite : Write::add});
    launch(stream, count * rows.classes, LogitGradient{rows, logits + at, labels + first, parts, dlogits + at, batch});
  }
  use_totals(stream, scores, rows.count, 1, WriteMetrics{metrics, batch});
}

}  // namespace gradgauge::cuda
