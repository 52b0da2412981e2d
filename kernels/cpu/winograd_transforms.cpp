// The matrices are those of Toom-Cook multiplication at 0, ±5/8, ±3/2 and infinity. These points give half the rounding
// error of the usual ±1 and ±2, and all their products are exact in a float.
#include "kernels/cpu/winograd_transforms.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd_transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgauge::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;

struct Matrix {
  int rows = 0;
  int columns = 0;
  double at[6][6] = {};
};

constexpr std::array<double, 5> points{0, 0.625, -0.625, 1.5, -1.5};

// Evaluates a polynomial of so many terms at each point.
constexpr Matrix powers(int terms) {
  Matrix matrix{6, terms};
  for (int row = 0; row < 5; ++row) {
    for (int k = 0; k < terms; ++k) matrix.at[row][k] = k == 0 ? 1 : matrix.at[row][k - 1] * points[row];
  }
  matrix.at[5][terms - 1] = 1;
  return matrix;
}

// Each row holds the terms of the polynomial whose roots are the other rows' points.
constexpr Matrix input_matrix = [] {
  Matrix matrix{6, 6};
  for (int row = 0; row < 6; ++row) {
    double* terms = matrix.at[row];
    terms[0] = 1;
    for (int other = 0; other < 5; ++other) {
      if (other == row) continue;
      for (int k = 5; k >= 0; --k) terms[k] = (k > 0 ? terms[k - 1] : 0) - points[other] * terms[k];
    }
  }
  return matrix;
}();

// It takes the denominators of Lagrange's interpolation.
constexpr Matrix kernel_matrix = [] {
  Matrix matrix = powers(3);
  for (int row = 0; row < 5; ++row) {
    for (int other = 0; other < 5; ++other) {
      for (int k = 0; k < 3; ++k) matrix.at[row][k] /= other == row ? 1 : points[row] - points[other];
    }
  }
  return matrix;
}();

constexpr Matrix transposed(const Matrix& given) {
  Matrix matrix{given.columns, given.rows};
  for (int row = 0; row < 6; ++row) {
    for (int column = 0; column < 6; ++column) matrix.at[row][column] = given.at[column][row];
  }
  return matrix;
}

constexpr Matrix output_gradient_matrix = powers(4);
constexpr Matrix output_matrix = transposed(output_gradient_matrix);
constexpr Matrix input_gradient_matrix = transposed(input_matrix);
constexpr Matrix kernel_gradient_matrix = transposed(kernel_matrix);

// One row of the matrix times `values`. Once unrolled, its zeros and ones cost nothing.
template <const Matrix& matrix>
HWY_INLINE Vector combine(int row, const Vector* values) {
  Vector sum = hn::Zero(floats);
  bool is_first = true;
#pragma GCC unroll 6
  for (int k = matrix.columns - 1; k >= 0; --k) {
    const auto factor = static_cast<float>(matrix.at[row][k]);
    if (factor == 0) continue;
    if (is_first) {
      sum = factor == 1 ? values[k] : hn::Mul(hn::Set(floats, factor), values[k]);
    } else {
      sum = factor == 1 ? hn::Add(sum, values[k]) : hn::MulAdd(hn::Set(floats, factor), values[k], sum);
    }
    is_first = false;
  }
  return sum;
}

// to = matrix · from · matrixᵀ, for each channel.
template <const Matrix& matrix>
void transform(const float* from, const Patch& from_patch, float* to, const Patch& to_patch, std::size_t channels,
               Write write) {
  Patch in = from_patch;
  Patch out = to_patch;
  for (std::size_t done = 0; done < channels; done += hn::Lanes(floats)) {
    Vector half[matrix.rows][matrix.columns];  // transposed
    for (int row = 0; row < matrix.columns; ++row) {
      const std::uint64_t outside = in.outside >> (6 * row);
      const std::ptrdiff_t first = in.first + row * in.row_step + done;
      Vector values[matrix.columns];
#pragma GCC unroll 6
      for (int k = 0; k < matrix.columns; ++k) {
        values[k] = (outside >> k & 1) != 0 ? hn::Zero(floats) : hn::LoadU(floats, from + (first + k * in.column_step));
      }
#pragma GCC unroll 6
      for (int column = 0; column < matrix.rows; ++column) half[column][row] = combine<matrix>(column, values);
    }
    for (int column = 0; column < matrix.rows; ++column) {
      const std::uint64_t outside = out.outside >> column;
      const std::ptrdiff_t first = out.first + column * out.column_step + done;
#pragma GCC unroll 6
      for (int row = 0; row < matrix.rows; ++row) {
        if ((outside >> (6 * row) & 1) != 0) continue;
        float* place = to + (first + row * out.row_step);
        const Vector sum = combine<matrix>(row, half[column]);
        hn::StoreU(write == Write::add ? hn::Add(sum, hn::LoadU(floats, place)) : sum, floats, place);
      }
    }
  }
}

}  // namespace

const WinogradTransforms* transform_table() {
  static const WinogradTransforms table{transform<input_matrix>,           transform<kernel_matrix>,
                                        transform<output_matrix>,          transform<input_gradient_matrix>,
                                        transform<kernel_gradient_matrix>, transform<output_gradient_matrix>};
  return &table;
}
#else
const WinogradTransforms* transform_table() { return nullptr; }
#endif

}  // namespace gradgauge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgauge {

HWY_EXPORT(transform_table);

const WinogradTransforms* winograd_transforms() { return HWY_DYNAMIC_DISPATCH(transform_table)(); }

}  // namespace gradgauge
#endif
