// Divides a convolution among threads. Each takes a block of images and of channels, and never waits for another.
#include "kernels/cpu/cpu_convolution.hpp"

#include <algorithm>
#include <limits>

#include "kernels/cpu/convolution_block.hpp"
#include "kernels/cpu/vector_loops.hpp"
#include "kernels/cpu/winograd.hpp"

namespace gradgauge::cpu {
namespace {

constexpr std::size_t partial_floats = 256 << 10;  // for each thread, of partial kernel gradients

// Threads as a grid of image parts by channel parts.
class Grid {
 public:
  // Takes the grid whose largest block is quickest: its arithmetic, plus the reading of its rows and of its weights.
  Grid(const Convolution& shape, std::size_t channels, int threads, std::size_t most_image_parts)
      : shape_(shape), channels_(channels) {
    const std::size_t batch = shape.window.batch;
    const std::size_t rows = shape.window.out_rows();
    threads_ = parts_for(rows * shape.kernel_count() / 64, threads);
    std::size_t least = std::numeric_limits<std::size_t>::max();
    most_image_parts = std::min({batch, most_image_parts, static_cast<std::size_t>(threads_)});
    for (std::size_t parts = 1; parts <= most_image_parts; ++parts) {
      const std::size_t block_rows = rounded_up(batch, parts) / parts * (rows / batch);
      const std::size_t channel_parts = threads_ / parts;
      const std::size_t block_channels = rounded_up(channels, line_floats * channel_parts) / channel_parts;
      const std::size_t cost = block_rows * block_channels / 16 + 2 * block_rows + block_channels;
      if (cost < least) {
        least = cost;
        image_parts_ = static_cast<int>(parts);
      }
    }
  }

  int image_parts() const { return image_parts_; }

  // Calls body(block, image part).
  template <class Body>
  void run(float* scratch, const Body& body) const {
    const int channel_parts = threads_ / image_parts_;
    in_parallel(threads_, [&](int thread) {
      const int image_part = thread / channel_parts;
      const Range slice = part_of(channels_, thread % channel_parts, channel_parts, line_floats);
      if (image_part >= image_parts_ || slice.size == 0) return;
      const Range images = part_of(shape_.window.batch, image_part, image_parts_);
      body(Block{shape_, images, slice, scratch + thread * Block::scratch_count(shape_)}, image_part);
    });
  }

 private:
  Convolution shape_;
  std::size_t channels_;
  int threads_ = 1;
  int image_parts_ = 1;
};

// Each part of the images after the first needs a kernel gradient of its own.
std::size_t most_partials(const Convolution& shape, int threads) {
  return std::min<std::size_t>(threads - 1, threads * partial_floats / shape.kernel_count());
}

}  // namespace

std::size_t convolution_scratch_count(const Convolution& shape, int threads) {
  if (winograd::suits(shape)) return winograd::scratch_count(shape, threads);
  return threads * Block::scratch_count(shape) + most_partials(shape, threads) * shape.kernel_count();
}

void convolve(const Convolution& shape, const float* x, const float* kernel, float* y, float* scratch, int threads) {
  if (winograd::suits(shape)) return winograd::convolve(shape, x, kernel, y, scratch, threads);
  Grid(shape, shape.filters, threads, threads).run(scratch, [&](const Block& block, int) {
    block.forward(x, kernel, y);
  });
}

void convolve_input_gradient(const Convolution& shape, const float* dy, const float* kernel, float* dx, Write write,
                             float* scratch, int threads) {
  if (winograd::suits(shape)) return winograd::convolve_input_gradient(shape, dy, kernel, dx, write, scratch, threads);
  Grid(shape, shape.window.channels, threads, threads).run(scratch, [&](const Block& block, int) {
    block.input_gradient(dy, kernel, dx, write);
  });
}

void convolve_kernel_gradient(const Convolution& shape, const float* x, const float* dy, float* dkernel, float* scratch,
                              int threads) {
  if (winograd::suits(shape)) return winograd::convolve_kernel_gradient(shape, x, dy, dkernel, scratch, threads);
  const std::size_t count = shape.kernel_count();
  float* partials = scratch + threads * Block::scratch_count(shape);
  const Grid grid(shape, shape.filters, threads, 1 + most_partials(shape, threads));
  grid.run(scratch, [&](const Block& block, int image_part) {
    block.kernel_gradient(x, dy, image_part == 0 ? dkernel : partials + (image_part - 1) * count);
  });
  if (grid.image_parts() == 1) return;
  in_ranges(parts_for(count * grid.image_parts(), threads), count, line_floats, [&](Range range) {
    for (int partial = 0; partial < grid.image_parts() - 1; ++partial) {
      vector_loops().axpby(1, partials + partial * count + range.first, 1, dkernel + range.first, range.size);
    }
  });
}

}  // namespace gradgauge::cpu
