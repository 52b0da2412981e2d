#include <algorithm>
#include <cmath>
#include <cuda_launcher.hpp>

#include "kernels/cuda/cuda_click_math.hpp"
#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/softmax.hpp"
#include "kernels/cuda/table_bodies.hpp"
#include "kernels/cuda/windows.hpp"

namespace gradgauge::cuda {
namespace {

template <int Width>
struct Axpby {
  float a;
  const float* x;
  float b;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    auto value = load<Width>(x + index * Width);
    const auto old = b != 0 ? load<Width>(y + index * Width) : Floats<Width>{};
    for (int i = 0; i < Width; ++i) value[i] = b != 0 ? a * value[i] + b * old[i] : a * value[i];
    store(y + index * Width, value);
  }
};

template <int Width>
struct Adam {
  AdamStep step;
  const float* gradients;
  float* weights;
  float* m;
  float* v;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t at = index * Width;
    const auto g = load<Width>(gradients + at);
    auto weight = load<Width>(weights + at);
    auto mean = load<Width>(m + at);
    auto square = load<Width>(v + at);
    for (int i = 0; i < Width; ++i) {
      mean[i] += step.m_rate * (g[i] - mean[i]);
      square[i] += step.v_rate * (g[i] * g[i] - square[i]);
      weight[i] -= step.step_size * mean[i] / (sqrtf(square[i]) + step.epsilon);
    }
    store(weights + at, weight);
    store(m + at, mean);
    store(v + at, square);
  }
};

// An index is one channel of one sample, whose positions are few.
struct MeanPool {
  std::size_t channels;
  int positions;
  const float* x;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const float* first = x + index / channels * positions * channels + index % channels;
    float sum = 0;
    for (int position = 0; position < positions; ++position) sum += first[position * channels];
    y[index] = sum / static_cast<float>(positions);
  }
};

struct MeanPoolBackward {
  std::size_t channels;
  int positions;
  const float* dy;
  float* dx;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    float* first = dx + index / channels * positions * channels + index % channels;
    const float share = dy[index] / static_cast<float>(positions);
    for (int position = 0; position < positions; ++position) first[position * channels] = share;
  }
};

// For kernels that sum nothing: a few rows for each look-up of a channel's terms.
Sweep sweep_for_elements(Table shape) { return {shape, divide_up(shape.rows, 4)}; }

// A table's scratch is its partial sums, and then the two BackwardTerms.
std::size_t floats_of_partial_sums(Table shape) { return sweep_for_sums(shape).stride * floats_in_sums; }

class CudaMath final : public Math {
 public:
  CudaMath(Streams& streams, Blas& blas)
      : streams_(streams), blas_(blas), clicks_(make_click_math(streams)), updates_(make_update_math(streams)) {}

  ClickMath& clicks() const override { return *clicks_; }
  UpdateMath& updates() const override { return *updates_; }

  std::size_t scratch_count(const Convolution& shape) const override { return convolution_scratch_count(shape); }
  std::size_t scratch_count(Table shape) const override {
    return std::max(floats_of_partial_sums(shape) + 2 * shape.channels, SoftmaxRows(shape).scratch_count());
  }

  void axpby(float a, const float* x, float b, float* y, std::size_t count) override {
    with_width(count, {x, y}, [&](auto width) {
      launch(stream(), count / width, Axpby<decltype(width)::value>{a, x, b, y});
    });
  }

  void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch) override {
    cuda::convolve(stream(), blas_, shape, x, kernel, y, scratch);
  }
  void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                               float* scratch) override {
    cuda::convolve_input_gradient(stream(), blas_, shape, dy, kernel, dx, write, scratch);
  }
  void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel,
                                float* scratch) override {
    cuda::convolve_kernel_gradient(stream(), blas_, shape, x, dy, dkernel, scratch);
  }

  void add_bias(Table shape, const float* bias, Activation activation, float* y) override {
    run<AddBias>(sweep_for_elements(shape), {y}, bias, activation, y);
  }

  void add_bias_backward(Table shape, Activation activation, const float* y, float* dy, float* dbias,
                         float* scratch) override {
    const Sweep sweep = sweep_for_sums(shape);
    auto* partial = reinterpret_cast<Sums*>(scratch);
    run<SumGradients>(sweep, {y, dy}, activation, y, dy, nullptr, nullptr, partial);
    use_totals(stream(), partial, sweep.lanes, sweep.channels, WriteBiasGradient{dbias});
  }

  void batch_norm(Table shape, const BatchNorm& norm, Mode mode, const float* x, const float* shortcut, float* y,
                  float* scratch) override {
    if (mode == Mode::training) {
      const Sweep sweep = sweep_for_sums(shape);
      const auto rows = static_cast<double>(shape.rows);
      auto* partial = reinterpret_cast<Sums*>(scratch);
      run<SumMoments>(sweep, {x}, x, partial);
      use_totals(stream(), partial, sweep.lanes, sweep.channels,
                 TakeStatistics{norm, 1 / rows, static_cast<float>(rows / std::max(1.0, rows - 1))});
    }
    run<Normalize>(sweep_for_elements(shape), {x, shortcut, y}, norm, mode, x, shortcut, y);
  }

  void batch_norm_backward(Table shape, const BatchNorm& norm, const float* y, float* dy, float* x, float* dgamma,
                           float* dbeta, float* scratch) override {
    const Sweep sweep = sweep_for_sums(shape);
    auto* partial = reinterpret_cast<Sums*>(scratch);
    float* shift = scratch + floats_of_partial_sums(shape);
    const BackwardTerms terms{shift, shift + shape.channels};
    run<SumGradients>(sweep, {y, dy, x}, norm.activation, y, dy, x, norm.mean, partial);
    use_totals(stream(), partial, sweep.lanes, sweep.channels,
               WriteNormGradients{norm.inverse_deviation, 1 / static_cast<double>(shape.rows), dgamma, dbeta, terms});
    run<NormalizeBackward>(sweep_for_elements(shape), {dy, x}, norm, terms, dy, x);
  }

  void max_pool(const Window& window, const float* x, float* y, float* winners) override {
    cuda::max_pool(stream(), window, x, y, winners);
  }
  void max_pool_backward(const Window& window, const float* dy, const float* winners, float* dx) override {
    cuda::max_pool_backward(stream(), window, dy, winners, dx);
  }

  void mean_pool(Table shape, int positions, const float* x, float* y) override {
    launch(stream(), shape.count(), MeanPool{static_cast<std::size_t>(shape.channels), positions, x, y});
  }
  void mean_pool_backward(Table shape, int positions, const float* dy, float* dx) override {
    launch(stream(), shape.count(), MeanPoolBackward{static_cast<std::size_t>(shape.channels), positions, dy, dx});
  }

  void softmax_cross_entropy(Table shape, const float* logits, const std::int32_t* labels, float* dlogits,
                             float* metrics, float* scratch) override {
    cuda::softmax_cross_entropy(stream(), shape, logits, labels, dlogits, metrics, scratch);
  }

  void adam(const AdamStep& step, const float* gradients, float* weights, float* m, float* v,
            std::size_t count) override {
    with_width(count, {gradients, weights, m, v}, [&](auto width) {
      launch(stream(), count / width, Adam<decltype(width)::value>{step, gradients, weights, m, v});
    });
  }

 private:
  StreamInUse stream() const { return streams_.use(Stream::compute); }

  // Launches Body{sweep, fields...} as wide as `tables` allow.
  template <template <int> class Body, class... Fields>
  void run(Sweep sweep, std::initializer_list<const float*> tables, Fields... fields) const {
    with_width(sweep.channels, tables, [&](auto width) {
      launch(stream(), sweep.stride / width, Body<decltype(width)::value>{sweep, fields...});
    });
  }

  Streams& streams_;
  Blas& blas_;
  std::unique_ptr<ClickMath> clicks_;
  std::unique_ptr<UpdateMath> updates_;
};

}  // namespace

std::unique_ptr<Math> make_math(Streams& streams, Blas& blas) { return std::make_unique<CudaMath>(streams, blas); }

}  // namespace gradgauge::cuda
