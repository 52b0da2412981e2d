#include "kernels/cpu/cpu_math.hpp"

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "kernels/cpu/cpu_click_math.hpp"
#include "kernels/cpu/cpu_convolution.hpp"
#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/cpu/vector_loops.hpp"

namespace gradgauge {
namespace {

const float* offset_or_null(const float* values, std::size_t offset) {
  return values != nullptr ? values + offset : nullptr;
}

// The scratch of a table: three per-channel terms, then two sums by channel for each thread.
class TableScratch {
 public:
  static std::size_t count(Table shape, int threads) { return padded(shape) * (3 + 4 * threads); }

  TableScratch(Table shape, float* scratch) : stride_(padded(shape)), scratch_(scratch) {}
  float* term(int index) const { return scratch_ + index * stride_; }
  double* sums(int part) const { return reinterpret_cast<double*>(term(3)) + 2 * stride_ * part; }

  // Adds the other parts' sums of these positions to those of part 0.
  const double* total(int parts, std::size_t first, std::size_t size) const {
    double* totals = sums(0) + first;
    for (int part = 1; part < parts; ++part) {
      const double* more = sums(part) + first;
      for (std::size_t i = 0; i < size; ++i) totals[i] += more[i];
    }
    return sums(0);
  }

 private:
  static std::size_t padded(Table shape) { return rounded_up(shape.channels, line_floats); }

  std::size_t stride_;
  float* scratch_;
};

class CpuMath final : public Math {
 public:
  explicit CpuMath(int threads)
      : threads_(threads), clicks_(make_cpu_click_math(threads)), updates_(make_cpu_update_math(threads)) {}

  ClickMath& clicks() const override { return *clicks_; }
  UpdateMath& updates() const override { return *updates_; }

  std::size_t scratch_count(const Convolution& shape) const override {
    return cpu::convolution_scratch_count(shape, threads_);
  }
  std::size_t scratch_count(Table shape) const override { return TableScratch::count(shape, threads_); }

  void axpby(float a, const float* x, float b, float* y, std::size_t count) override {
    for_elements(count, [&](Range part) { loops_.axpby(a, x + part.first, b, y + part.first, part.size); });
  }

  void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch) override {
    cpu::convolve(shape, x, kernel, y, scratch, threads_);
  }
  void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                               float* scratch) override {
    cpu::convolve_input_gradient(shape, dy, kernel, dx, write, scratch, threads_);
  }
  void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel,
                                float* scratch) override {
    cpu::convolve_kernel_gradient(shape, x, dy, dkernel, scratch, threads_);
  }

  void add_bias(Table shape, const float* bias, Activation activation, float* y) override {
    for_rows(shape, [&](Table rows, std::size_t at, int) { loops_.add_bias(rows, bias, activation, y + at); });
  }

  void add_bias_backward(Table shape, Activation activation, const float* y, float* dy, float* dbias,
                         float* scratch) override {
    const TableScratch room(shape, scratch);
    for_rows(shape, [&](Table rows, std::size_t at, int part) {
      loops_.sum_gradients(rows, activation, y + at, dy + at, nullptr, nullptr, room.sums(part));
    });
    for_totals(shape, room, [&](std::size_t c, double sum, double) { dbias[c] = static_cast<float>(sum); });
  }

  void batch_norm(Table shape, const BatchNorm& norm, Mode mode, const float* x, const float* shortcut, float* y,
                  float* scratch) override {
    const TableScratch room(shape, scratch);
    float* scale = room.term(0);
    float* center = mode == Mode::training ? norm.mean : room.term(1);
    if (mode == Mode::training) {
      take_statistics(shape, norm, x, room);
      for (int c = 0; c < shape.channels; ++c) scale[c] = norm.gamma[c] * norm.inverse_deviation[c];
    } else {
      for (int c = 0; c < shape.channels; ++c) {
        center[c] = norm.moving_mean[c] - norm.bias[c];
        scale[c] = norm.gamma[c] / std::sqrt(norm.moving_variance[c] + norm.epsilon);
      }
    }
    for_rows(shape, [&](Table rows, std::size_t at, int) {
      loops_.normalize(rows, {center, scale, norm.beta}, norm.activation, x + at, offset_or_null(shortcut, at), y + at);
    });
  }

  void batch_norm_backward(Table shape, const BatchNorm& norm, const float* y, float* dy, float* x, float* dgamma,
                           float* dbeta, float* scratch) override {
    const TableScratch room(shape, scratch);
    for_rows(shape, [&](Table rows, std::size_t at, int part) {
      loops_.sum_gradients(rows, norm.activation, y + at, dy + at, x + at, norm.mean, room.sums(part));
    });
    float* scale = room.term(0);
    float* shift = room.term(1);
    float* slope = room.term(2);
    const double per_row = 1 / static_cast<double>(shape.rows);
    for_totals(shape, room, [&](std::size_t c, double sum, double centered_sum) {
      const double inverse = norm.inverse_deviation[c];
      dbeta[c] = static_cast<float>(sum);
      dgamma[c] = static_cast<float>(centered_sum * inverse);
      scale[c] = norm.gamma[c] * norm.inverse_deviation[c];
      shift[c] = static_cast<float>(sum * per_row);
      slope[c] = static_cast<float>(centered_sum * inverse * inverse * per_row);
    });
    for_rows(shape, [&](Table rows, std::size_t at, int) {
      loops_.normalize_backward(rows, {norm.mean, scale, shift, slope}, dy + at, x + at);
    });
  }

  void max_pool(const Window& window, const float* x, float* y, float* winners) override {
    for_images(window,
               [&](std::size_t in, std::size_t out) { loops_.max_pool(window, x + in, y + out, winners + out); });
  }
  void max_pool_backward(const Window& window, const float* dy, const float* winners, float* dx) override {
    for_images(window, [&](std::size_t in, std::size_t out) {
      loops_.max_pool_backward(window, dy + out, winners + out, dx + in);
    });
  }

  void mean_pool(Table shape, int positions, const float* x, float* y) override {
    for_positions(shape, positions, [&](std::size_t in, std::size_t out, int position) {
      loops_.axpby(1.0F / static_cast<float>(positions), x + in, position == 0 ? 0 : 1, y + out, shape.channels);
    });
  }
  void mean_pool_backward(Table shape, int positions, const float* dy, float* dx) override {
    for_positions(shape, positions, [&](std::size_t in, std::size_t out, int) {
      loops_.axpby(1.0F / static_cast<float>(positions), dy + out, 0, dx + in, shape.channels);
    });
  }

  void softmax_cross_entropy(Table shape, const float* logits, const std::int32_t* labels, float* dlogits,
                             float* metrics, float* scratch) override {
    const TableScratch room(shape, scratch);
    const auto count = static_cast<double>(shape.rows);
    for_rows(shape, [&](Table rows, std::size_t at, int part) {
      double loss = 0;
      double hits = 0;
      for (std::size_t row = at / shape.channels; row < at / shape.channels + rows.rows; ++row) {
        const float* z = logits + row * shape.channels;
        const auto best = static_cast<int>(std::max_element(z, z + shape.channels) - z);
        loss += row_loss(z, shape.channels, z[best], labels[row], count, dlogits + row * shape.channels);
        hits += best == labels[row] ? 1 : 0;
      }
      room.sums(part)[0] = loss;
      room.sums(part)[1] = hits;
    });
    const double* totals = room.total(parts_for(shape.count(), threads_), 0, 2);
    for (int i = 0; i < 2; ++i) metrics[i] = static_cast<float>(totals[i] / count);
  }

  void adam(const AdamStep& step, const float* gradients, float* weights, float* m, float* v,
            std::size_t count) override {
    for_elements(count, [&](Range part) {
      loops_.adam(step, gradients + part.first, weights + part.first, m + part.first, v + part.first, part.size);
    });
  }

 private:
  static double row_loss(const float* z, int classes, float largest, int label, double rows, float* dz) {
    double sum = 0;
    for (int c = 0; c < classes; ++c) sum += dz[c] = std::exp(z[c] - largest);
    for (int c = 0; c < classes; ++c) dz[c] = static_cast<float>((dz[c] / sum - (c == label ? 1 : 0)) / rows);
    if (label < 0 || label >= classes) return std::numeric_limits<double>::quiet_NaN();
    return std::log(sum) + largest - z[label];
  }

  void take_statistics(Table shape, const BatchNorm& norm, const float* x, const TableScratch& room) const {
    for_rows(shape, [&](Table rows, std::size_t at, int part) { loops_.sum_moments(rows, x + at, room.sums(part)); });
    const auto rows = static_cast<double>(shape.rows);
    const double per_row = 1 / rows;
    const auto unbiased = static_cast<float>(rows / std::max(1.0, rows - 1));
    for_totals(shape, room, [&](std::size_t c, double sum, double squares) {
      const double mean = sum * per_row;
      const auto variance = static_cast<float>(std::abs(squares * per_row - mean * mean));  // rounding may cross 0
      norm.mean[c] = static_cast<float>(mean);
      norm.inverse_deviation[c] = 1 / std::sqrt(variance + norm.epsilon);
      norm.moving_mean[c] += norm.moving_rate * (norm.mean[c] + norm.bias[c] - norm.moving_mean[c]);
      norm.moving_variance[c] += norm.moving_rate * (variance * unbiased - norm.moving_variance[c]);
    });
  }

  template <class Body>
  void for_elements(std::size_t count, const Body& body) const {
    in_ranges(parts_for(count, threads_), count, line_floats, body);
  }

  // Calls body(its rows, their first element, part) for every part, even one without rows.
  template <class Body>
  void for_rows(Table shape, const Body& body) const {
    const int parts = parts_for(shape.count(), threads_);
    in_parallel(parts, [&](int part) {
      const Range rows = part_of(shape.rows, part, parts);
      body(Table{rows.size, shape.channels}, rows.first * shape.channels, part);
    });
  }

  // Calls body(channel, first total, second total) with the sums that for_rows left.
  template <class Body>
  void for_totals(Table shape, const TableScratch& room, const Body& body) const {
    const int parts = parts_for(shape.count(), threads_);
    const std::size_t channels = shape.channels;
    in_ranges(parts, channels, line_floats, [&](Range range) {
      room.total(parts, range.first, range.size);
      const double* totals = room.total(parts, channels + range.first, range.size);
#pragma omp simd
      for (std::size_t c = range.first; c < range.end(); ++c) body(c, totals[c], totals[channels + c]);
    });
  }

  // Calls body(first input element, first output element) for each image.
  template <class Body>
  void for_images(const Window& window, const Body& body) const {
    const std::size_t in = window.input().count() / window.batch;
    const std::size_t out = window.out_rows() / window.batch * window.channels;
    in_ranges(parts_for(window.input().count(), threads_), window.batch, 1, [&](Range images) {
      for (std::size_t image = images.first; image < images.end(); ++image) body(image * in, image * out);
    });
  }

  // Calls body(first input element, first output element, position) for each position of each row, in order.
  template <class Body>
  void for_positions(Table shape, int positions, const Body& body) const {
    for_images({static_cast<int>(shape.rows), 1, positions, shape.channels, 1, positions},
               [&](std::size_t in, std::size_t out) {
                 for (int at = 0; at < positions; ++at)
                   body(in + static_cast<std::size_t>(at) * shape.channels, out, at);
               });
  }

  const VectorLoops& loops_ = vector_loops();
  int threads_;
  std::unique_ptr<ClickMath> clicks_;
  std::unique_ptr<UpdateMath> updates_;
};

}  // namespace

std::unique_ptr<Math> make_cpu_math(int threads) {
  if (threads < 1) throw bad_input("the number of threads must be at least 1, not {}", threads);
  make_blas_serial();
  return std::make_unique<CpuMath>(threads);
}

std::string cpu_math_libraries() {
  return fmt::format("{}; Highway {}.{}.{} on {}", gemm_description(), HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                     vector_loops().instruction_set);
}

}  // namespace gradgauge
