// A 1×1 convolution of stride 1 is one matrix product. Any other copies its windows into the rows of a patch matrix
// [output positions, size·size·channels] first, for as many images at a time as a bounded scratch holds. Gradients
// of inputs are gathered by the input, never scattered, so no two indices add to one float.
#include <algorithm>
#include <cmath>
#include <cuda_launcher.hpp>

#include "kernels/cuda/floats.hpp"
#include "kernels/cuda/windows.hpp"

namespace gradgauge::cuda {
namespace {

constexpr std::size_t most_patch_floats = std::size_t{32} << 20;  // 17 images of ResNet-50's widest layers at 224×224

struct Pixel {
  std::size_t image;
  int y;
  int x;
};

GRADGAUGE_PORTABLE Pixel pixel_at(std::size_t row, int height, int width) {
  const std::size_t line = row / width;
  const std::size_t image = line / height;
  return {image, static_cast<int>(line - image * height), static_cast<int>(row - line * width)};
}

// A window with its output's size worked out once.
struct Geometry {
  explicit Geometry(const Window& shape)
      : window(shape), out_height(shape.out_height()), out_width(shape.out_width()) {}

  // The top left corner of an output position's window, which may lie in the padding.
  GRADGAUGE_PORTABLE Pixel corner_of(std::size_t out_row) const {
    const Pixel out = pixel_at(out_row, out_height, out_width);
    return {out.image, out.y * window.stride - window.padding, out.x * window.stride - window.padding};
  }

  template <int Width>
  GRADGAUGE_PORTABLE Floats<Width> load_or_zero(const float* images, Pixel at, int channel) const {
    if (at.y < 0 || at.y >= window.height || at.x < 0 || at.x >= window.width) return {};
    return load<Width>(images + ((at.image * window.height + at.y) * window.width + at.x) * window.channels + channel);
  }

  // Calls visit(output position, tap) for each window that covers an input position.
  template <class Visit>
  GRADGAUGE_PORTABLE void for_windows_over(std::size_t in_row, const Visit& visit) const {
    const Pixel in = pixel_at(in_row, window.height, window.width);
    const int y = in.y + window.padding;
    const int x = in.x + window.padding;
    const int first_x = first_window_over(x);
    for (int out_y = first_window_over(y); out_y < out_height && out_y * window.stride <= y; ++out_y) {
      for (int out_x = first_x; out_x < out_width && out_x * window.stride <= x; ++out_x) {
        visit((in.image * out_height + out_y) * out_width + out_x,
              (y - out_y * window.stride) * window.size + x - out_x * window.stride);
      }
    }
  }

  GRADGAUGE_PORTABLE int first_window_over(int padded) const {
    return padded < window.size ? 0 : (padded - window.size) / window.stride + 1;
  }

  Window window;
  int out_height;
  int out_width;
};

// An index is a place along the top line of a window, and copies that place of every line. A line is contiguous in the
// image and in the patch, however few the channels.
template <int Width>
struct GatherPatches {
  Geometry geometry;
  const float* x;
  float* patches;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const Window& window = geometry.window;
    const int line = window.size * window.channels;
    const std::size_t out_row = index * Width / line;
    const auto along = static_cast<int>(index * Width - out_row * line);
    Pixel at = geometry.corner_of(out_row);
    at.x += along / window.channels;
    float* to = patches + out_row * window.size * line + along;
    for (int i = 0; i < window.size; ++i, ++at.y, to += line) {
      store(to, geometry.load_or_zero<Width>(x, at, along % window.channels));
    }
  }
};

template <int Width>
struct SumPatches {
  Geometry geometry;
  const float* patches;
  float* dx;
  Write write;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t channels = geometry.window.channels;
    const int taps = geometry.window.size * geometry.window.size;
    const std::size_t at = index * Width;
    Floats<Width> sum = write == Write::add ? load<Width>(dx + at) : Floats<Width>{};
    geometry.for_windows_over(at / channels, [&, channel = at % channels](std::size_t out_row, int tap) {
      const auto part = load<Width>(patches + (out_row * taps + tap) * channels + channel);
      for (int i = 0; i < Width; ++i) sum[i] += part[i];
    });
    store(dx + at, sum);
  }
};

template <int Width>
struct MaxPool {
  Geometry geometry;
  const float* x;
  float* y;
  float* winners;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const Window& window = geometry.window;
    const std::size_t at = index * Width;
    const Pixel corner = geometry.corner_of(at / window.channels);
    const auto channel = static_cast<int>(at % window.channels);
    Floats<Width> largest{};
    Floats<Width> winner{};
    for (int i = 0; i < Width; ++i) largest[i] = -INFINITY;
    for (int row = 0; row < window.size; ++row) {
      for (int column = 0; column < window.size; ++column) {
        const auto value = geometry.load_or_zero<Width>(x, {corner.image, corner.y + row, corner.x + column}, channel);
        for (int i = 0; i < Width; ++i) {
          if (value[i] <= largest[i]) continue;
          largest[i] = value[i];
          winner[i] = static_cast<float>(row * window.size + column);
        }
      }
    }
    store(y + at, largest);
    store(winners + at, winner);
  }
};

template <int Width>
struct MaxPoolBackward {
  Geometry geometry;
  const float* dy;
  const float* winners;
  float* dx;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t channels = geometry.window.channels;
    const std::size_t at = index * Width;
    Floats<Width> sum{};
    geometry.for_windows_over(at / channels, [&, channel = at % channels](std::size_t out_row, int tap) {
      const auto winner = load<Width>(winners + out_row * channels + channel);
      const auto gradient = load<Width>(dy + out_row * channels + channel);
      for (int i = 0; i < Width; ++i) sum[i] += winner[i] == static_cast<float>(tap) ? gradient[i] : 0.0F;
    });
    store(dx + at, sum);
  }
};

bool is_pointwise(const Window& window) { return window.size == 1 && window.stride == 1; }
std::size_t depth_of(const Window& window) { return std::size_t{1} * window.size * window.size * window.channels; }
std::size_t patch_floats_of_image(const Window& window) { return window.out_rows() / window.batch * depth_of(window); }

std::size_t most_images(const Window& window) {
  if (is_pointwise(window)) return window.batch;
  return std::clamp<std::size_t>(most_patch_floats / patch_floats_of_image(window), 1, window.batch);
}

// Calls visit(a window over some of the images, their first input element, their first output element). The parts
// are about equal, so that the last product is no small one.
template <class Visit>
void in_parts(const Convolution& shape, const Visit& visit) {
  const Window& all = shape.window;
  const auto images = static_cast<int>(divide_up(all.batch, divide_up(all.batch, most_images(all))));
  for (int first = 0; first < all.batch; first += images) {
    Window part = all;
    part.batch = std::min(images, all.batch - first);
    visit(part, all.input().count() / all.batch * first, shape.output().count() / all.batch * first);
  }
}

const float* patches_of(cudaStream_t stream, const Window& window, const float* x, float* scratch) {
  if (is_pointwise(window)) return x;
  with_width(window.channels, {x, scratch}, [&](auto width) {
    launch(stream, window.out_rows() * window.size * window.channels / width,
           GatherPatches<decltype(width)::value>{Geometry(window), x, scratch});
  });
  return scratch;
}

}  // namespace

std::size_t convolution_scratch_count(const Convolution& shape) {
  return is_pointwise(shape.window) ? 0 : most_images(shape.window) * patch_floats_of_image(shape.window);
}

void convolve(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* x, const float* kernel, float* y,
              float* scratch) {
  in_parts(shape, [&](const Window& part, std::size_t in, std::size_t out) {
    blas.multiply(part.out_rows(), shape.filters, depth_of(part), {patches_of(stream, part, x + in, scratch)}, {kernel},
                  y + out, Write::overwrite, shape.operands);
  });
}

void convolve_input_gradient(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* dy,
                             const float* kernel, float* dx, Write write, float* scratch) {
  in_parts(shape, [&](const Window& part, std::size_t in, std::size_t out) {
    const bool direct = is_pointwise(part);
    blas.multiply(part.out_rows(), depth_of(part), shape.filters, {dy + out}, {kernel, true},
                  direct ? dx + in : scratch, direct ? write : Write::overwrite, shape.operands);
    if (direct) return;
    with_width(part.channels, {dx + in, scratch}, [&](auto width) {
      launch(stream, part.input().count() / width,
             SumPatches<decltype(width)::value>{Geometry(part), scratch, dx + in, write});
    });
  });
}

void convolve_kernel_gradient(cudaStream_t stream, Blas& blas, const Convolution& shape, const float* x,
                              const float* dy, float* dkernel, float* scratch) {
  in_parts(shape, [&](const Window& part, std::size_t in, std::size_t out) {
    blas.multiply(depth_of(part), shape.filters, part.out_rows(), {patches_of(stream, part, x + in, scratch), true},
                  {dy + out}, dkernel, in == 0 ? Write::overwrite : Write::add, shape.operands);
  });
}

void max_pool(cudaStream_t stream, const Window& window, const float* x, float* y, float* winners) {
  with_width(window.channels, {x, y, winners}, [&](auto width) {
    launch(stream, window.out_rows() * window.channels / width,
           MaxPool<decltype(width)::value>{Geometry(window), x, y, winners});
  });
}

void max_pool_backward(cudaStream_t stream, const Window& window, const float* dy, const float* winners, float* dx) {
  with_width(window.channels, {dy, winners, dx}, [&](auto width) {
    launch(stream, window.input().count() / width,
           MaxPoolBackward<decltype(width)::value>{Geometry(window), dy, winners, dx});
  });
}

}  // namespace gradgauge::cuda
