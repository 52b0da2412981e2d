#include "kernels/cpu/image_filters.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

// Highway compiles the loops below once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/image_filters.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgauge::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Scratch = ImageFilters::Scratch;
constexpr std::size_t channels = image_channels;
constexpr std::size_t radius = blur_radius;

HWY_INLINE void largest_of(const std::uint8_t* a, const std::uint8_t* b, const std::uint8_t* c, std::size_t count,
                           std::uint8_t* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = std::max(std::max(a[i], b[i]), c[i]);
}

// One pass of the separable blur. Neighbours lie `stride` values apart, and `in` starts at the first one.
HWY_INLINE void correlate(const float* HWY_RESTRICT in, std::size_t stride, BlurTaps taps, std::size_t count,
                          float* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) {
    float sum = 0;
    for (std::size_t k = 0; k < radius; ++k) sum += taps[k] * (in[i + k * stride] + in[i + (2 * radius - k) * stride]);
    out[i] = sum + taps[radius] * in[i + radius * stride];
  }
}

// `line` holds `count` items of `width` values between two borders, which this fills.
HWY_INLINE void mirror_borders(float* line, std::size_t count, std::size_t width) {
  float* first = line + radius * width;
  float* last = first + (count - 1) * width;
  for (std::size_t k = 1; k <= radius; ++k) {
    std::memcpy(first - k * width, first + k * width, width * sizeof(float));
    std::memcpy(last + k * width, last - k * width, width * sizeof(float));
  }
}

// Reflects coordinates into the image, and splits them into the lower neighbour and the upper one's weight.
template <class Tag, class Vector = hn::Vec<Tag>>
HWY_INLINE Vector lower_neighbour(Tag tag, Vector position, float size, Vector& weight) {
  position = hn::Max(position, hn::Sub(hn::Set(tag, -1), position));
  position = hn::Min(position, hn::Sub(hn::Set(tag, 2 * size - 1), position));
  position = hn::Min(hn::Max(position, hn::Zero(tag)), hn::Set(tag, size - 1));
  // On the last pixel, the one before it is the lower neighbour, so that the upper one exists.
  const Vector lower = hn::Min(hn::Floor(position), hn::Set(tag, size - 2));
  weight = hn::Sub(position, lower);
  return lower;
}

template <class Vector>
HWY_INLINE Vector between(Vector low, Vector high, Vector weight) {
  return hn::MulAdd(hn::Sub(high, low), weight, low);
}

}  // namespace

void dilate(Scratch& scratch, const std::uint8_t* in, std::uint8_t* out) {
  const std::size_t row = scratch.size * channels;
  const std::size_t values = scratch.values;
  // Along the rows as if they were one long line. Then both ends of each are put right.
  std::uint8_t* across = scratch.bytes.data();
  largest_of(in, in + channels, in + 2 * channels, values - 2 * channels, across + channels);
  for (std::size_t left = 0; left < values; left += row) {
    const std::size_t right = left + row - channels;
    largest_of(in + left, in + left, in + left + channels, channels, across + left);
    largest_of(in + right, in + right, in + right - channels, channels, across + right);
  }
  const std::size_t bottom = values - row;
  largest_of(across, across, across + row, row, out);
  largest_of(across, across + row, across + 2 * row, values - 2 * row, out + row);
  largest_of(across + bottom, across + bottom, across + bottom - row, row, out + bottom);
}

void blur(Scratch& scratch, const std::uint8_t* HWY_RESTRICT in, float* out) {
  const std::size_t size = scratch.size;
  const std::size_t row = size * channels;
  const std::size_t wide_row = row + 2 * radius * channels;
  float* tall = scratch.padded.data();  // [size + 10, size, 3]
  float* wide = scratch.wide.data();    // [size, size + 10, 3]
  for (std::size_t i = 0; i < size * row; ++i) tall[radius * row + i] = in[i];
  mirror_borders(tall, size, row);
  for (std::size_t y = 0; y < size; ++y) {
    correlate(tall + y * row, row, scratch.taps, row, wide + y * wide_row + radius * channels);
    mirror_borders(wide + y * wide_row, size, channels);
  }
  for (std::size_t y = 0; y < size; ++y) correlate(wide + y * wide_row, channels, scratch.taps, row, out + y * row);
}

void truncate(const float* HWY_RESTRICT in, std::size_t count, std::uint8_t* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<std::uint8_t>(static_cast<std::int32_t>(in[i]));
}

void rescale(const std::uint8_t* HWY_RESTRICT in, std::size_t count, float* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<float>(in[i]) * (1.0F / 255);
}

// The output at (x, y) from the centre reads the input at (x cosine - y sine, x sine + y cosine).
// For a stretch of a row, one pass finds the neighbours with a pixel in each lane, and a second blends them with a
// channel in each lane. That needs no gather. Its fourth lane reads and writes one value too many, hence the copies.
void resample(Scratch& scratch, const float* in, float cosine, float sine, float* out) {
  constexpr std::size_t stretch = 32;
  const hn::CappedTag<float, stretch> pixels;
  const hn::RebindToSigned<decltype(pixels)> integers;
  const hn::CappedTag<float, 4> colours;
  HWY_ALIGN std::int32_t corner[stretch];
  HWY_ALIGN float right_weight[stretch];
  HWY_ALIGN float down_weight[stretch];
  HWY_ALIGN float blended[stretch * channels + 1];

  const std::size_t size = scratch.size;
  const std::size_t row = size * channels;
  const auto side = static_cast<float>(size);
  const float centre = (side - 1) / 2;
  float* source = scratch.padded.data();
  std::memcpy(source, in, scratch.values * sizeof(float));

  for (std::size_t y = 0; y < size; ++y) {
    const float dy = static_cast<float>(y) - centre;
    for (std::size_t first = 0; first < size; first += stretch) {
      for (std::size_t i = 0; i < stretch; i += hn::Lanes(pixels)) {
        const auto dx = hn::Add(hn::Iota(pixels, 0), hn::Set(pixels, static_cast<float>(first + i) - centre));
        const auto from_x = hn::MulAdd(dx, hn::Set(pixels, cosine), hn::Set(pixels, centre - dy * sine));
        const auto from_y = hn::MulAdd(dx, hn::Set(pixels, sine), hn::Set(pixels, centre + dy * cosine));
        auto weight = hn::Zero(pixels);
        const auto left = lower_neighbour(pixels, from_x, side, weight);
        hn::Store(weight, pixels, right_weight + i);
        const auto top = lower_neighbour(pixels, from_y, side, weight);
        hn::Store(weight, pixels, down_weight + i);
        // Exact while an image has under 2^24 pixels.
        hn::Store(hn::ConvertTo(integers, hn::MulAdd(top, hn::Set(pixels, side), left)), integers, corner + i);
      }
      const std::size_t count = std::min(stretch, size - first);
      for (std::size_t i = 0; i < count; ++i) {
        const auto right = hn::Set(colours, right_weight[i]);
        for (std::size_t c = 0; c < channels; c += hn::Lanes(colours)) {
          const float* at = source + static_cast<std::size_t>(corner[i]) * channels + c;
          const auto upper = between(hn::LoadU(colours, at), hn::LoadU(colours, at + channels), right);
          const auto lower = between(hn::LoadU(colours, at + row), hn::LoadU(colours, at + row + channels), right);
          hn::StoreU(between(upper, lower, hn::Set(colours, down_weight[i])), colours, blended + i * channels + c);
        }
      }
      std::copy_n(blended, count * channels, out + y * row + first * channels);
    }
  }
}

}  // namespace gradgauge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgauge {
namespace {

std::size_t value_count(int rows, int columns) { return static_cast<std::size_t>(rows) * columns * image_channels; }

}  // namespace

HWY_EXPORT(dilate);
HWY_EXPORT(blur);
HWY_EXPORT(truncate);
HWY_EXPORT(rescale);
HWY_EXPORT(resample);

BlurTaps blur_taps() {
  constexpr double sigma = 0.8;
  std::array<double, std::tuple_size_v<BlurTaps>> bell{};
  for (int i = -blur_radius; i <= blur_radius; ++i) bell[i + blur_radius] = std::exp(-i * i / (2 * sigma * sigma));
  const double total = std::accumulate(bell.begin(), bell.end(), 0.0);
  BlurTaps taps{};
  for (std::size_t i = 0; i < taps.size(); ++i) taps[i] = static_cast<float>(bell[i] / total);
  return taps;
}

ImageFilters::ImageFilters(int size) {
  scratch_.size = static_cast<std::size_t>(size);
  scratch_.values = value_count(size, size);
  scratch_.taps = blur_taps();
  scratch_.bytes.resize(scratch_.values);
  scratch_.padded.resize(value_count(size + 2 * blur_radius, size));
  scratch_.wide.resize(scratch_.padded.size());
  for (auto& image : bytes_) image.resize(scratch_.values);
  for (auto& image : floats_) image.resize(scratch_.values);
}

std::size_t ImageFilters::scratch_bytes(int size) {
  return value_count(size, size) * (3 + 2 * sizeof(float)) +
         value_count(size + 2 * blur_radius, size) * 2 * sizeof(float);
}

void ImageFilters::dilate(const std::uint8_t* in, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(dilate)(scratch_, in, out);
}

void ImageFilters::blur(const std::uint8_t* in, float* out) { HWY_DYNAMIC_DISPATCH(blur)(scratch_, in, out); }

void ImageFilters::blur(const std::uint8_t* in, std::uint8_t* out) {
  blur(in, floats_[0].data());
  HWY_DYNAMIC_DISPATCH(truncate)(floats_[0].data(), scratch_.values, out);
}

void ImageFilters::rescale(const std::uint8_t* in, float* out) const {
  HWY_DYNAMIC_DISPATCH(rescale)(in, scratch_.values, out);
}

void ImageFilters::flip(const float* in, float* out) const {
  const std::size_t row = scratch_.size * image_channels;
  for (std::size_t left = 0; left < scratch_.values; left += row) {
    for (std::size_t x = 0; x < row; x += image_channels) {
      std::memcpy(out + left + x, in + left + row - image_channels - x, image_channels * sizeof(float));
    }
  }
}

void ImageFilters::rotate(const float* in, float angle, float* out) {
  HWY_DYNAMIC_DISPATCH(resample)(scratch_, in, std::cos(angle), std::sin(angle), out);
}

void ImageFilters::zoom(const float* in, float factor, float* out) {
  HWY_DYNAMIC_DISPATCH(resample)(scratch_, in, factor, 0, out);
}

void ImageFilters::apply(const std::uint8_t* in, const Augmentation& augmentation, float* out) {
  dilate(in, bytes_[0].data());
  blur(bytes_[0].data(), bytes_[1].data());
  float* image = floats_[0].data();
  float* spare = floats_[1].data();
  rescale(bytes_[1].data(), image);
  if (augmentation.flip) {
    flip(image, spare);
    std::swap(image, spare);
  }
  rotate(image, augmentation.angle, spare);
  zoom(spare, augmentation.zoom, out);
}

}  // namespace gradgauge
#endif
