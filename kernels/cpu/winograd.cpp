// Winograd's F(4×4, 3×3). The output is cut into tiles of 4×4 positions, each of which reads 6×6 inputs. In the basis
// of 36 points, a convolution is a 1×1 convolution at each point: 36 matrix products in place of 4·4·3·3 = 144.
// The gradients are the same products, transposed. Each thread takes its tiles in chunks that stay in its cache.
#include "kernels/cpu/winograd.hpp"

#include <algorithm>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/team.hpp"
#include "kernels/cpu/winograd_transforms.hpp"

namespace gradgauge::cpu::winograd {
namespace {

constexpr int tile_side = 4;
constexpr int point_side = 6;
constexpr std::size_t point_count = point_side * point_side;
constexpr std::size_t chunk_tiles = 24;

// A matrix [rows, columns] for each point. They lie an odd number of cache lines apart, to use all the cache's sets.
struct PointMatrices {
  static std::size_t point_step(std::size_t floats) { return floats | line_floats; }
  static std::size_t count(std::size_t floats) { return point_count * point_step(floats); }

  PointMatrices(float* first, std::size_t rows, std::size_t width)
      : data(first), columns(width), step(point_step(rows * width)) {}

  float* at(std::size_t point) const { return data + point * step; }
  Operand operand(std::size_t point) const { return {at(point), columns}; }
  Patch patch(std::size_t first) const {
    const auto column_step = static_cast<std::ptrdiff_t>(step);
    return {static_cast<std::ptrdiff_t>(first), point_side * column_step, column_step};
  }
  Patch row(std::size_t index) const { return patch(index * columns); }

  float* data;
  std::size_t columns;
  std::size_t step;
};

// Floats to fetch into the second-level cache, a share at each point, so that the products hide the wait.
struct Lookahead {
  // GCC drops the calls of a function that only prefetches.
  [[gnu::always_inline]] void fetch(std::size_t point) const {
    const Range share = part_of(floats.size, static_cast<int>(point), point_count, line_floats);
    for (std::size_t at = share.first; at < share.end(); at += line_floats)
      __builtin_prefetch(images + floats.first + at, 0, 2);
  }

  const float* images;
  Range floats;
};

class Tiling {
 public:
  explicit Tiling(const Convolution& shape)
      : window_(shape.window),
        filters_(shape.filters),
        out_height_(window_.out_height()),
        out_width_(window_.out_width()),
        across_(parts_of_at_most(out_width_, tile_side)),
        per_image_(across_ * parts_of_at_most(out_height_, tile_side)) {}

  std::size_t per_image() const { return per_image_; }
  std::size_t count() const { return window_.batch * per_image(); }

  Patch input(std::size_t tile) const {
    return patch(tile, window_.height, window_.width, window_.channels, window_.padding, point_side);
  }
  Patch output(std::size_t tile) const { return patch(tile, out_height_, out_width_, filters_, 0, tile_side); }

  // From the first place of some tiles to their last. Tiles past the batch's end have none.
  Lookahead inputs(const float* x, Range tiles) const {
    return stretch(x, input(tiles.first), input(tiles.end() - 1), point_side, window_.input().count());
  }
  Lookahead outputs(const float* y, Range tiles) const {
    return stretch(y, output(tiles.first), output(tiles.end() - 1), tile_side, window_.out_rows() * filters_);
  }

 private:
  static Lookahead stretch(const float* images, const Patch& first, const Patch& last, int side, std::size_t count) {
    const auto inside = [&](std::ptrdiff_t at) {
      return std::min<std::size_t>(std::max<std::ptrdiff_t>(at, 0), count);
    };
    const std::size_t start = inside(first.first);
    return {images, {start, inside(last.first + (side - 1) * last.row_step + side * last.column_step) - start}};
  }

  Patch patch(std::size_t tile, int height, int width, std::ptrdiff_t channels, int padding, int side) const {
    const auto image = static_cast<std::ptrdiff_t>(tile / per_image_);
    const auto within = static_cast<int>(tile % per_image_);
    const int top = within / across_ * tile_side - padding;
    const int left = within % across_ * tile_side - padding;
    Patch patch{((image * height + top) * width + left) * channels, width * channels, channels};
    if (top >= 0 && left >= 0 && top + side <= height && left + side <= width) return patch;
    constexpr std::uint64_t first_row = 0x3F;
    constexpr std::uint64_t first_column = 0x41041041;
    for (int k = 0; k < side; ++k) {
      if (top + k < 0 || top + k >= height) patch.outside |= first_row << (point_side * k);
      if (left + k < 0 || left + k >= width) patch.outside |= first_column << k;
    }
    return patch;
  }

  Window window_;
  int filters_;
  int out_height_;
  int out_width_;
  int across_;
  int per_image_;
};

std::size_t weights_a_tap(const Convolution& shape) { return shape.kernel_count() / 9; }

// One thread's scratch.
struct Room {
  static std::size_t count(const Convolution& shape) {
    return gemm_packing_floats + PointMatrices::count(chunk_tiles * shape.window.channels) +
           PointMatrices::count(chunk_tiles * shape.filters) + PointMatrices::count(weights_a_tap(shape));
  }

  Room(const Convolution& shape, float* scratch, int thread)
      : packing(scratch + thread * count(shape)),
        inputs(packing + gemm_packing_floats, chunk_tiles, shape.window.channels),
        outputs(inputs.at(point_count), chunk_tiles, shape.filters),
        kernel(outputs.at(point_count), shape.window.channels, shape.filters) {}

  float* packing;
  PointMatrices inputs;
  PointMatrices outputs;
  PointMatrices kernel;  // each thread makes its own, which then lies in its own cache
};

Patch taps(const Convolution& shape, std::size_t first) {
  const auto step = static_cast<std::ptrdiff_t>(weights_a_tap(shape));
  return {static_cast<std::ptrdiff_t>(first), 3 * step, step};
}

template <class Body>
void in_chunks(Range tiles, const Body& body) {
  for (std::size_t first = tiles.first; first < tiles.end(); first += chunk_tiles) {
    body(Range{first, std::min(chunk_tiles, tiles.end() - first)});
  }
}

Range next_after(Range chunk) { return {chunk.end(), chunk_tiles}; }

// Calls body(point) for each point, and meanwhile fetches the values that the transforms will come to next.
template <class Body>
void for_points(const Lookahead& inputs, const Lookahead& outputs, const Body& body) {
  for (std::size_t point = 0; point < point_count; ++point) {
    inputs.fetch(point);
    outputs.fetch(point);
    body(point);
  }
}

}  // namespace

// Smaller maps have too few tiles to repay the kernel's transform, and larger kernels leave the cache.
bool suits(const Convolution& shape) {
  const Window& window = shape.window;
  return window.size == 3 && window.stride == 1 && window.channels % line_floats == 0 &&
         shape.filters % line_floats == 0 && std::min(window.out_height(), window.out_width()) >= 7 &&
         weights_a_tap(shape) <= std::size_t{128} * 128 && winograd_transforms() != nullptr;
}

std::size_t scratch_count(const Convolution& shape, int threads) {
  return threads * Room::count(shape) + shape.kernel_count();
}

void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch, int threads) {
  const WinogradTransforms& transform = *winograd_transforms();
  const Tiling tiling(shape);
  const std::size_t channels = shape.window.channels;
  const std::size_t filters = shape.filters;
  in_parallel(threads, [&](int thread) {
    const Room room(shape, scratch, thread);
    transform.kernel(kernel, taps(shape, 0), room.kernel.data, room.kernel.row(0), channels * filters,
                     Write::overwrite);
    in_chunks(part_of(tiling.count(), thread, threads), [&](Range chunk) {
      for (std::size_t i = 0; i < chunk.size; ++i) {
        transform.input(x, tiling.input(chunk.first + i), room.inputs.data, room.inputs.row(i), channels,
                        Write::overwrite);
      }
      for_points(tiling.inputs(x, next_after(chunk)), tiling.outputs(y, chunk), [&](std::size_t point) {
        multiply({chunk.size, filters, channels, room.inputs.operand(point), room.kernel.operand(point),
                  room.outputs.at(point), filters},
                 room.packing);
      });
      for (std::size_t i = 0; i < chunk.size; ++i) {
        transform.output(room.outputs.data, room.outputs.row(i), y, tiling.output(chunk.first + i), filters,
                         Write::overwrite);
      }
    });
  });
}

// The inputs of neighbouring tiles overlap, so a thread takes whole images.
void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                             float* scratch, int threads) {
  const WinogradTransforms& transform = *winograd_transforms();
  const Tiling tiling(shape);
  const std::size_t channels = shape.window.channels;
  const std::size_t filters = shape.filters;
  const std::size_t image_floats = shape.window.input().count() / shape.window.batch;
  float* turned = scratch + threads * Room::count(shape);  // [tap, filters, channels]
  for (std::size_t at = 0; at < shape.kernel_count(); at += channels * filters) {
    for (std::size_t f = 0; f < filters; ++f) {
      for (std::size_t c = 0; c < channels; ++c) turned[at + f * channels + c] = kernel[at + c * filters + f];
    }
  }
  in_parallel(threads, [&](int thread) {
    const Room room(shape, scratch, thread);
    transform.kernel(turned, taps(shape, 0), room.kernel.data, room.kernel.row(0), channels * filters,
                     Write::overwrite);
    in_chunks(part_of(tiling.count(), thread, threads, tiling.per_image()), [&](Range chunk) {
      for (std::size_t i = 0; i < chunk.size; ++i) {
        transform.output_gradient(dy, tiling.output(chunk.first + i), room.outputs.data, room.outputs.row(i), filters,
                                  Write::overwrite);
      }
      for_points(tiling.inputs(dx, chunk), tiling.outputs(dy, next_after(chunk)), [&](std::size_t point) {
        multiply({chunk.size,
                  channels,
                  filters,
                  room.outputs.operand(point),
                  {room.kernel.at(point), channels},
                  room.inputs.at(point),
                  channels},
                 room.packing);
      });
      for (std::size_t tile = chunk.first; tile < chunk.end(); ++tile) {
        if (write == Write::overwrite && tile % tiling.per_image() == 0) {
          std::fill_n(dx + tile / tiling.per_image() * image_floats, image_floats, 0.0F);
        }
        transform.input_gradient(room.inputs.data, room.inputs.row(tile - chunk.first), dx, tiling.input(tile),
                                 channels, Write::add);
      }
    });
  });
}

void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel, float* scratch,
                              int threads) {
  const WinogradTransforms& transform = *winograd_transforms();
  const Tiling tiling(shape);
  const std::size_t channels = shape.window.channels;
  const std::size_t filters = shape.filters;
  in_parallel(threads, [&](int thread) {
    const Room room(shape, scratch, thread);
    std::fill(room.kernel.data, room.kernel.at(point_count), 0.0F);
    in_chunks(part_of(tiling.count(), thread, threads), [&](Range chunk) {
      for (std::size_t i = 0; i < chunk.size; ++i) {
        transform.input(x, tiling.input(chunk.first + i), room.inputs.data, room.inputs.row(i), channels,
                        Write::overwrite);
        transform.output_gradient(dy, tiling.output(chunk.first + i), room.outputs.data, room.outputs.row(i), filters,
                                  Write::overwrite);
      }
      for_points(tiling.inputs(x, next_after(chunk)), tiling.outputs(dy, next_after(chunk)), [&](std::size_t point) {
        multiply({channels, filters, chunk.size, room.inputs.operand(point).transpose(), room.outputs.operand(point),
                  room.kernel.at(point), filters, Write::add},
                 room.packing);
      });
    });
  });
  in_ranges(threads, channels * filters, line_floats, [&](Range weights) {
    for (int thread = 0; thread < threads; ++thread) {
      const PointMatrices share = Room(shape, scratch, thread).kernel;
      transform.kernel_gradient(share.data, share.patch(weights.first), dkernel, taps(shape, weights.first),
                                weights.size, thread == 0 ? Write::overwrite : Write::add);
    }
  });
}

}  // namespace gradgauge::cpu::winograd
