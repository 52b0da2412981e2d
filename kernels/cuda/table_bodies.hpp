// The kernels of bias and batch normalisation, for math.cu. An index keeps its channels and walks down a Sweep.
#pragma once

#include <cmath>

#include "kernels/cuda/column_sums.hpp"

namespace gradgauge::cuda {

// A NaN stays one.
GRADGAUGE_PORTABLE float activate(Activation activation, float value) {
  return activation == Activation::relu && value < 0 ? 0.0F : value;
}

// Arrays by channel may have any alignment.
template <int Width>
GRADGAUGE_PORTABLE Floats<Width> load_terms(const float* from) {
  Floats<Width> terms{};
  for (int i = 0; i < Width; ++i) terms[i] = from[i];
  return terms;
}

template <int Width>
struct AddBias {
  Sweep sweep;
  const float* bias;
  Activation activation;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const auto shift = load_terms<Width>(bias + index * Width % sweep.channels);
    for (std::size_t at = index * Width; at < sweep.count; at += sweep.stride) {
      auto value = load<Width>(y + at);
      for (int i = 0; i < Width; ++i) value[i] = activate(activation, value[i] + shift[i]);
      store(y + at, value);
    }
  }
};

// Sums x and x².
template <int Width>
struct SumMoments {
  Sweep sweep;
  const float* x;
  Sums* partial;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    Sums sums[Width];
    for (std::size_t at = index * Width; at < sweep.count; at += sweep.stride) {
      const auto values = load<Width>(x + at);
      for (int i = 0; i < Width; ++i) {
        const double value = values[i];
        sums[i].first += value;
        sums[i].second += value * value;
      }
    }
    for (int i = 0; i < Width; ++i) partial[index * Width + i] = sums[i];
  }
};

struct TakeStatistics {
  BatchNorm norm;
  double per_row;
  float unbiased;  // rows / (rows − 1)

  GRADGAUGE_PORTABLE void operator()(std::size_t c, Sums moments) const {
    const double mean = moments.first * per_row;
    const auto variance = static_cast<float>(fabs(moments.second * per_row - mean * mean));  // rounding may cross 0
    norm.mean[c] = static_cast<float>(mean);
    norm.inverse_deviation[c] = 1 / sqrtf(variance + norm.epsilon);
    norm.moving_mean[c] += norm.moving_rate * (static_cast<float>(mean) + norm.bias[c] - norm.moving_mean[c]);
    norm.moving_variance[c] += norm.moving_rate * (variance * unbiased - norm.moving_variance[c]);
  }
};

template <int Width>
struct Normalize {
  Sweep sweep;
  BatchNorm norm;
  Mode mode;
  const float* x;
  const float* shortcut;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t first = index * Width % sweep.channels;
    const auto beta = load_terms<Width>(norm.beta + first);
    auto scale = load_terms<Width>(norm.gamma + first);
    Floats<Width> center{};
    for (int i = 0; i < Width; ++i) {
      const std::size_t c = first + i;
      if (mode == Mode::training) {
        center[i] = norm.mean[c];
        scale[i] *= norm.inverse_deviation[c];
      } else {
        center[i] = norm.moving_mean[c] - norm.bias[c];
        scale[i] /= sqrtf(norm.moving_variance[c] + norm.epsilon);
      }
    }
    for (std::size_t at = index * Width; at < sweep.count; at += sweep.stride) {
      auto value = load<Width>(x + at);
      const auto added = shortcut != nullptr ? load<Width>(shortcut + at) : Floats<Width>{};
      for (int i = 0; i < Width; ++i)
        value[i] = activate(norm.activation, (value[i] - center[i]) * scale[i] + beta[i] + added[i]);
      store(y + at, value);
    }
  }
};

// Takes dy back through the activation, and sums dy and, if there is an x, dy·(x − mean).
template <int Width>
struct SumGradients {
  Sweep sweep;
  Activation activation;
  const float* y;
  float* dy;
  const float* x;
  const float* mean;
  Sums* partial;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const auto center = x != nullptr ? load_terms<Width>(mean + index * Width % sweep.channels) : Floats<Width>{};
    Sums sums[Width];
    for (std::size_t at = index * Width; at < sweep.count; at += sweep.stride) {
      auto gradient = load<Width>(dy + at);
      const auto input = x != nullptr ? load<Width>(x + at) : Floats<Width>{};
      if (activation == Activation::relu) {
        const auto output = load<Width>(y + at);
        for (int i = 0; i < Width; ++i) gradient[i] = output[i] == 0 ? 0.0F : gradient[i];
        store(dy + at, gradient);
      }
      for (int i = 0; i < Width; ++i) {
        sums[i].first += gradient[i];
        sums[i].second += gradient[i] * (input[i] - center[i]);
      }
    }
    for (int i = 0; i < Width; ++i) partial[index * Width + i] = sums[i];
  }
};

struct WriteBiasGradient {
  float* dbias;

  GRADGAUGE_PORTABLE void operator()(std::size_t c, Sums totals) const { dbias[c] = static_cast<float>(totals.first); }
};

// dx = (dy − shift − (x − mean)·slope)·gamma·inverse_deviation, with these two by channel.
struct BackwardTerms {
  float* shift;
  float* slope;
};

struct WriteNormGradients {
  const float* inverse_deviation;
  double per_row;
  float* dgamma;
  float* dbeta;
  BackwardTerms terms;

  GRADGAUGE_PORTABLE void operator()(std::size_t c, Sums totals) const {
    const double inverse = inverse_deviation[c];
    dbeta[c] = static_cast<float>(totals.first);
    dgamma[c] = static_cast<float>(totals.second * inverse);
    terms.shift[c] = static_cast<float>(totals.first * per_row);
    terms.slope[c] = static_cast<float>(totals.second * inverse * inverse * per_row);
  }
};

template <int Width>
struct NormalizeBackward {
  Sweep sweep;
  BatchNorm norm;
  BackwardTerms terms;
  const float* dy;
  float* x;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t first = index * Width % sweep.channels;
    const auto center = load_terms<Width>(norm.mean + first);
    const auto shift = load_terms<Width>(terms.shift + first);
    const auto slope = load_terms<Width>(terms.slope + first);
    auto scale = load_terms<Width>(norm.gamma + first);
    for (int i = 0; i < Width; ++i) scale[i] *= norm.inverse_deviation[first + i];
    for (std::size_t at = index * Width; at < sweep.count; at += sweep.stride) {
      const auto gradient = load<Width>(dy + at);
      auto value = load<Width>(x + at);
      for (int i = 0; i < Width; ++i)
        value[i] = (gradient[i] - shift[i] - (value[i] - center[i]) * slope[i]) * scale[i];
      store(x + at, value);
    }
  }
};

}  // namespace gradgauge::cuda
