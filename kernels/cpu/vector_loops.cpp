#include "kernels/cpu/vector_loops.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/half.hpp"

// Highway compiles the plain loops below once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgauge::HWY_NAMESPACE {
namespace {

// Column sums take this many rows for each load and store of their totals.
constexpr std::size_t row_group = 4;

// An activation is a lower bound. A NaN passes, so that a run that has diverged shows it.
HWY_INLINE float floor_of(Activation activation) {
  return activation == Activation::relu ? 0.0F : -std::numeric_limits<float>::infinity();
}
HWY_INLINE float at_least(float floor, float value) { return value < floor ? floor : value; }

void axpby(float a, const float* HWY_RESTRICT x, float b, float* HWY_RESTRICT y, std::size_t count) {
  if (b == 0) {
    for (std::size_t i = 0; i < count; ++i) y[i] = a * x[i];
  } else {
    for (std::size_t i = 0; i < count; ++i) y[i] = a * x[i] + b * y[i];
  }
}

// Inlined, clang would reuse the caller's first v, and then leave the loop scalar.
HWY_NOINLINE void adam_block(const AdamStep& step, const float* gradients, float* weights, float* m, float* v,
                             std::size_t count) {
  const AdamStep s = step;
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const float g = gradients[i];
    const float mean = m[i] + s.m_rate * (g - m[i]);
    const float square = v[i] + s.v_rate * (g * g - v[i]);
    const float weight = weights[i] - s.step_size * mean / (std::sqrt(square) + s.epsilon);
    m[i] = mean;
    v[i] = square;
    weights[i] = weight;
  }
}

HWY_INLINE bool all_zero(const float* values, std::size_t count) {
  std::uint32_t any = 0;
  for (std::size_t i = 0; i < count; ++i) any |= bits_of(values[i]);
  return any == 0;
}

// Memory bounds this pass. A weight that has never had a gradient, such as a tap that always falls on padding, stays
// as it is, and so do its m and v: such a block is not written.
void adam(const AdamStep& step, const float* gradients, float* weights, float* m, float* v, std::size_t count) {
  constexpr std::size_t block = 256;
  for (std::size_t at = 0; at < count; at += block) {
    const std::size_t size = std::min(block, count - at);
    if (v[at] == 0 && all_zero(gradients + at, size) && all_zero(m + at, size) && all_zero(v + at, size)) continue;
    adam_block(step, gradients + at, weights + at, m + at, v + at, size);
  }
}

void move_rows(Table shape, const float* from, std::size_t from_stride, float* to, std::size_t to_stride, Write write) {
  for (std::size_t row = 0; row < shape.rows; ++row, from += from_stride, to += to_stride) {
    if (write == Write::add) {
#pragma omp simd
      for (int c = 0; c < shape.channels; ++c) to[c] += from[c];
      continue;
    }
#pragma omp simd
    for (int c = 0; c < shape.channels; ++c) to[c] = from[c];
  }
}

void add_bias(Table shape, const float* bias, Activation activation, float* y) {
  const float floor = floor_of(activation);
  for (std::size_t row = 0; row < shape.rows; ++row, y += shape.channels) {
#pragma omp simd
    for (int c = 0; c < shape.channels; ++c) y[c] = at_least(floor, y[c] + bias[c]);
  }
}

template <std::size_t rows>
HWY_INLINE void add_moments(std::size_t channels, const float* x, double* sums) {
#pragma omp simd
  for (std::size_t c = 0; c < channels; ++c) {
    double sum = 0;
    double squares = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const double value = x[row * channels + c];
      sum += value;
      squares += value * value;
    }
    sums[c] += sum;
    sums[channels + c] += squares;
  }
}

void sum_moments(Table shape, const float* x, double* sums) {
  const std::size_t channels = shape.channels;
  std::fill_n(sums, 2 * channels, 0.0);
  std::size_t row = 0;
  for (; row + row_group <= shape.rows; row += row_group) add_moments<row_group>(channels, x + row * channels, sums);
  for (; row < shape.rows; ++row) add_moments<1>(channels, x + row * channels, sums);
}

void normalize(Table shape, const ChannelTerms& terms, Activation activation, const float* x, const float* shortcut,
               float* y) {
  const float floor = floor_of(activation);
  const float* center = terms.center;
  const float* scale = terms.scale;
  const float* shift = terms.shift;
  const std::size_t channels = shape.channels;
  for (std::size_t at = 0; at < shape.count(); at += channels) {
    if (shortcut != nullptr) {
#pragma omp simd
      for (std::size_t c = 0; c < channels; ++c) {
        y[at + c] = at_least(floor, (x[at + c] - center[c]) * scale[c] + shift[c] + shortcut[at + c]);
      }
    } else {
#pragma omp simd
      for (std::size_t c = 0; c < channels; ++c) {
        y[at + c] = at_least(floor, (x[at + c] - center[c]) * scale[c] + shift[c]);
      }
    }
  }
}

template <std::size_t rows>
HWY_INLINE void add_gradients(std::size_t at, std::size_t channels, Activation activation, const float* y, float* dy,
                              const float* x, const float* mean, double* sums) {
  if (activation == Activation::relu) {
#pragma omp simd
    for (std::size_t i = at; i < at + rows * channels; ++i) {
      const float gradient = dy[i];
      dy[i] = y[i] == 0 ? 0.0F : gradient;
    }
  }
#pragma omp simd
  for (std::size_t c = 0; c < channels; ++c) {
    float sum = 0;
    for (std::size_t row = 0; row < rows; ++row) sum += dy[at + row * channels + c];
    sums[c] += sum;
  }
  if (x == nullptr) return;
#pragma omp simd
  for (std::size_t c = 0; c < channels; ++c) {
    float sum = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t i = at + row * channels + c;
      sum += dy[i] * (x[i] - mean[c]);
    }
    sums[channels + c] += sum;
  }
}

void sum_gradients(Table shape, Activation activation, const float* y, float* dy, const float* x, const float* mean,
                   double* sums) {
  const std::size_t channels = shape.channels;
  std::fill_n(sums, 2 * channels, 0.0);
  std::size_t row = 0;
  for (; row + row_group <= shape.rows; row += row_group) {
    add_gradients<row_group>(row * channels, channels, activation, y, dy, x, mean, sums);
  }
  for (; row < shape.rows; ++row) add_gradients<1>(row * channels, channels, activation, y, dy, x, mean, sums);
}

void normalize_backward(Table shape, const ChannelTerms& terms, const float* dy, float* x) {
  const float* center = terms.center;
  const float* scale = terms.scale;
  const float* shift = terms.shift;
  const float* slope = terms.slope;
  const std::size_t channels = shape.channels;
  for (std::size_t at = 0; at < shape.count(); at += channels) {
#pragma omp simd
    for (std::size_t c = 0; c < channels; ++c) {
      x[at + c] = (dy[at + c] - shift[c] - (x[at + c] - center[c]) * slope[c]) * scale[c];
    }
  }
}

// Calls body(place, at) for each tap of an output position, in order. `at` is where the channels that it reads start,
// or -1 over the padding.
template <class Body>
HWY_INLINE void for_window(const Window& window, int out_y, int out_x, const Body& body) {
  const int top = out_y * window.stride - window.padding;
  const int left = out_x * window.stride - window.padding;
  int place = 0;
  for (int y = top; y < top + window.size; ++y) {
    for (int x = left; x < left + window.size; ++x) {
      const bool inside = y >= 0 && y < window.height && x >= 0 && x < window.width;
      body(static_cast<float>(place++),
           inside ? (static_cast<std::ptrdiff_t>(y) * window.width + x) * window.channels : -1);
    }
  }
}

HWY_INLINE void keep_larger(float value, float tap, float& largest, float& winner) {
  const float old_largest = largest;
  const float old_winner = winner;
  winner = value <= old_largest ? old_winner : tap;
  largest = value <= old_largest ? old_largest : value;
}

void max_pool(const Window& window, const float* x, float* y, float* winners) {
  const int channels = window.channels;
  const int out_width = window.out_width();
  for (int out_y = 0; out_y < window.out_height(); ++out_y) {
    for (int out_x = 0; out_x < out_width; ++out_x, y += channels, winners += channels) {
      std::fill_n(y, channels, -std::numeric_limits<float>::infinity());
      std::fill_n(winners, channels, 0.0F);
      for_window(window, out_y, out_x, [=](float place, std::ptrdiff_t at) HWY_ATTR {
        if (at < 0) {
#pragma omp simd
          for (int c = 0; c < channels; ++c) keep_larger(0, place, y[c], winners[c]);
        } else {
#pragma omp simd
          for (int c = 0; c < channels; ++c) keep_larger(x[at + c], place, y[c], winners[c]);
        }
      });
    }
  }
}

void max_pool_backward(const Window& window, const float* dy, const float* winners, float* dx) {
  const int channels = window.channels;
  const int out_width = window.out_width();
  std::fill_n(dx, static_cast<std::size_t>(window.height) * window.width * channels, 0.0F);
  for (int out_y = 0; out_y < window.out_height(); ++out_y) {
    for (int out_x = 0; out_x < out_width; ++out_x, dy += channels, winners += channels) {
      for_window(window, out_y, out_x, [=](float place, std::ptrdiff_t at) HWY_ATTR {
        if (at < 0) return;
#pragma omp simd
        for (int c = 0; c < channels; ++c) {
          const float gradient = dy[c];
          dx[at + c] += winners[c] == place ? gradient : 0.0F;
        }
      });
    }
  }
}

}  // namespace

const VectorLoops* loops() {
  static const VectorLoops table{hwy::TargetName(HWY_TARGET),
                                 axpby,
                                 adam,
                                 move_rows,
                                 add_bias,
                                 sum_moments,
                                 normalize,
                                 sum_gradients,
                                 normalize_backward,
                                 max_pool,
                                 max_pool_backward};
  return &table;
}

}  // namespace gradgauge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgauge {

HWY_EXPORT(loops);

const VectorLoops& vector_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace gradgauge
#endif
