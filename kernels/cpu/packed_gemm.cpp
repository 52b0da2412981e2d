// A tile of c stays in registers while the depth goes by: each step loads a few vectors of one row of b, and broadcasts
// one value from each of the tile's rows of a.
//
// b is packed, a block at a time, into panels as wide as a tile, which stay in the second-level cache. a is read where
// it lies, so a product with few columns costs no copy of its large operand. The exception is a transposed a with long
// rows, whose values would all fall in the same few cache sets.
#include "kernels/cpu/packed_gemm.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/cpu/team.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/packed_gemm.cpp"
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
constexpr std::size_t lanes = hn::MaxLanes(floats);
constexpr std::size_t tile_rows = 6;
constexpr std::size_t tile_vectors = lanes == 16 ? 4 : 2;  // the sums take 24 of 32 registers, or 12 of 16
constexpr std::size_t panel_width = tile_vectors * lanes;
constexpr std::size_t block_depth = 256;
constexpr std::size_t b_block_floats = lanes == 16 ? 128 << 10 : 48 << 10;
constexpr std::size_t a_block_rows = 48;  // whole tiles, and whole cache lines
static_assert(b_block_floats + block_depth * a_block_rows <= gemm_packing_floats);

struct Tile {
  std::size_t depth;
  const float* a;
  std::size_t a_row_step;
  std::size_t a_depth_step;
  const float* b;
  std::size_t b_stride;
  float* c;
  std::size_t c_stride;
  Write write;
};

template <std::size_t rows, std::size_t vectors>
void multiply_tile(const Tile& tile) {
  Vector sums[rows][vectors];
  float* const c = tile.c;
  const std::size_t c_stride = tile.c_stride;
#pragma GCC unroll 24
  for (std::size_t i = 0; i < rows * vectors; ++i) {
    sums[i / vectors][i % vectors] = hn::Zero(floats);
    __builtin_prefetch(c + i / vectors * c_stride + i % vectors * lanes);
  }
  const float* a = tile.a;
  const float* b = tile.b;
  for (std::size_t step = tile.depth; step > 0; --step, a += tile.a_depth_step, b += tile.b_stride) {
    Vector across[vectors];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < vectors; ++v) across[v] = hn::LoadU(floats, b + v * lanes);
#pragma GCC unroll 6
    for (std::size_t row = 0; row < rows; ++row) {
      const Vector down = hn::Set(floats, a[row * tile.a_row_step]);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < vectors; ++v) sums[row][v] = hn::MulAdd(down, across[v], sums[row][v]);
    }
  }
  const bool adds = tile.write == Write::add;
#pragma GCC unroll 24
  for (std::size_t i = 0; i < rows * vectors; ++i) {
    float* to = c + i / vectors * c_stride + i % vectors * lanes;
    const Vector sum = sums[i / vectors][i % vectors];
    hn::StoreU(adds ? hn::Add(sum, hn::LoadU(floats, to)) : sum, floats, to);
  }
}

template <std::size_t... i>
constexpr auto tile_table(std::index_sequence<i...> /*all*/) {
  return std::array{multiply_tile<i / tile_vectors + 1, i % tile_vectors + 1>...};
}

// A tile that ends inside a vector goes through a buffer.
void multiply_any_tile(std::size_t rows, std::size_t columns, const Tile& tile) {
  static constexpr auto table = tile_table(std::make_index_sequence<tile_rows * tile_vectors>());
  const auto kernel = table[(rows - 1) * tile_vectors + (columns - 1) / lanes];
  if (columns % lanes == 0) return kernel(tile);
  HWY_ALIGN float buffer[tile_rows * panel_width];
  Tile whole = tile;
  whole.c = buffer;
  whole.c_stride = panel_width;
  whole.write = Write::overwrite;
  kernel(whole);
  for (std::size_t row = 0; row < rows; ++row) {
    float* to = tile.c + row * tile.c_stride;
    const float* from = buffer + row * panel_width;
    for (std::size_t i = 0; i < columns; ++i) to[i] = tile.write == Write::add ? to[i] + from[i] : from[i];
  }
}

// Fills up the last vector with zeros.
HWY_INLINE void copy_floats(const float* from, std::size_t count, float* to) {
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) hn::Store(hn::LoadU(floats, from + i), floats, to + i);
  if (i == count) return;
  hn::Store(hn::Zero(floats), floats, to + i);
  for (; i < count; ++i) to[i] = from[i];
}

// Each round takes the even lanes of all vectors, then the odd ones, which moves one bit from the column to the row.
HWY_INLINE void transpose_square(const float* from, std::size_t from_stride, float* to) {
  Vector rows[lanes];
#pragma GCC unroll 16
  for (std::size_t i = 0; i < lanes; ++i) rows[i] = hn::LoadU(floats, from + i * from_stride);
#pragma GCC unroll 4
  for (std::size_t round = 1; round < lanes; round *= 2) {
    Vector next[lanes];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(floats, rows[2 * i + 1], rows[2 * i]);
      next[lanes / 2 + i] = hn::ConcatOdd(floats, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i < lanes; ++i) hn::Store(rows[i], floats, to + i * panel_width);
}

// `panels` becomes [panel, depth, panel_width].
void pack_b(Operand b, Range depth, Range columns, float* panels) {
  if (!b.transposed) {
    for (std::size_t k = 0; k < depth.size; ++k) {
      const float* from = b.data + (depth.first + k) * b.stride + columns.first;
      float* to = panels + k * panel_width;
      std::size_t j = 0;
      for (; j + panel_width <= columns.size; j += panel_width) copy_floats(from + j, panel_width, to + j * depth.size);
      if (j < columns.size) copy_floats(from + j, columns.size - j, to + j * depth.size);
    }
    return;
  }
  for (std::size_t j = 0; j < columns.size; j += lanes) {
    const float* from = b.data + (columns.first + j) * b.stride + depth.first;
    float* to = panels + j / panel_width * panel_width * depth.size + j % panel_width;
    const std::size_t width = std::min(lanes, columns.size - j);
    std::size_t k = 0;
    for (; width == lanes && k + lanes <= depth.size; k += lanes)
      transpose_square(from + k, b.stride, to + k * panel_width);
    for (; k < depth.size; ++k) {
      hn::Store(hn::Zero(floats), floats, to + k * panel_width);
      for (std::size_t i = 0; i < width; ++i) to[k * panel_width + i] = from[i * b.stride + k];
    }
  }
}

// `tile` is the block's first, and the panels of b start `tile.depth` floats apart for each column.
void multiply_block(std::size_t rows, std::size_t columns, Tile tile) {
  const float* const b = tile.b;
  float* c = tile.c;
  while (rows > 0) {
    // A tile of one or two rows has too few sums to keep the multipliers busy.
    const std::size_t height = rows == tile_rows + 1 || rows == tile_rows + 2 ? 4 : std::min(rows, tile_rows);
    for (std::size_t j = 0; j < columns; j += panel_width) {
      tile.b = b + j * tile.depth;
      tile.c = c + j;
      multiply_any_tile(height, std::min(panel_width, columns - j), tile);
    }
    rows -= height;
    tile.a += height * tile.a_row_step;
    c += height * tile.c_stride;
  }
}

void multiply_by_panels(const Gemm& gemm, Range depth, Range columns, Operand panels, float* a_copy) {
  const Operand& a = gemm.a;
  Tile tile{.depth = depth.size,
            .a = a.data + depth.first * (a.transposed ? a.stride : 1),
            .a_row_step = a.transposed ? 1 : a.stride,
            .a_depth_step = a.transposed ? a.stride : 1,
            .b = panels.data,
            .b_stride = panels.stride,
            .c = gemm.c + columns.first,
            .c_stride = gemm.c_stride,
            .write = depth.first == 0 ? gemm.write : Write::add};
  if (tile.a_depth_step <= 64 || depth.size <= 12) return multiply_block(gemm.rows, columns.size, tile);
  const float* const from = std::exchange(tile.a, a_copy);
  tile.a_depth_step = a_block_rows;
  for (std::size_t row = 0; row < gemm.rows; row += a_block_rows, tile.c += a_block_rows * gemm.c_stride) {
    const std::size_t rows = std::min(a_block_rows, gemm.rows - row);
    for (std::size_t k = 0; k < depth.size; ++k)
      copy_floats(from + k * a.stride + row, rows, a_copy + k * a_block_rows);
    multiply_block(rows, columns.size, tile);
  }
}

void multiply_packed(const Gemm& gemm, float* packing) {
  const bool is_one_panel = !gemm.b.transposed && gemm.b.stride <= panel_width && gemm.columns % lanes == 0;
  const int depth_parts = parts_of_at_most(gemm.depth, block_depth);
  const std::size_t deepest = std::min(gemm.depth, block_depth);
  const int column_parts = parts_of_at_most(gemm.columns, b_block_floats / deepest / panel_width * panel_width);
  for (int column_part = 0; column_part < column_parts; ++column_part) {
    const Range columns = part_of(gemm.columns, column_part, column_parts, panel_width);
    for (int depth_part = 0; depth_part < depth_parts; ++depth_part) {
      const Range depth = part_of(gemm.depth, depth_part, depth_parts, lanes);
      Operand panels{packing, panel_width};
      if (is_one_panel) {
        panels = {gemm.b.data + depth.first * gemm.b.stride, gemm.b.stride};
      } else {
        pack_b(gemm.b, depth, columns, packing);
      }
      multiply_by_panels(gemm, depth, columns, panels, packing + b_block_floats);
    }
  }
}

}  // namespace

const PackedGemm* gemm_table() {
  static constexpr PackedGemm table{multiply_packed, 32 * lanes};
  return &table;
}
#else
const PackedGemm* gemm_table() { return nullptr; }
#endif

}  // namespace gradgauge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgauge {

HWY_EXPORT(gemm_table);

const PackedGemm* packed_gemm() { return HWY_DYNAMIC_DISPATCH(gemm_table)(); }

}  // namespace gradgauge
#endif
