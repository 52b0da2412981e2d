// The six filters of the resnet50 input pipeline, on square images [size, size, 3] in host memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace gradgauge {

inline constexpr int image_channels = 3;
inline constexpr int blur_radius = 5;

// A Gaussian with a standard deviation of 0.8 pixels. The taps sum to 1.
using BlurTaps = std::array<float, 2 * blur_radius + 1>;
BlurTaps blur_taps();

// The random choices for one image.
struct Augmentation {
  bool flip = false;
  float angle = 0;  // radians
  float zoom = 1;   // above 1 shrinks the picture
};

// Holds the scratch memory of one thread, so that no filter allocates. `in` and `out` must not overlap.
class ImageFilters {
 public:
  explicit ImageFilters(int size);  // above blur_radius
  static std::size_t scratch_bytes(int size);

  // The maximum of each 3x3 neighbourhood.
  void dilate(const std::uint8_t* in, std::uint8_t* out);
  // Mirrors the border without repeating the edge. The form that gives bytes truncates.
  void blur(const std::uint8_t* in, float* out);
  void blur(const std::uint8_t* in, std::uint8_t* out);
  void rescale(const std::uint8_t* in, float* out) const;
  void flip(const float* in, float* out) const;  // left to right
  // Bilinear, about the centre. They mirror the border with the edge repeated.
  void rotate(const float* in, float angle, float* out);
  void zoom(const float* in, float factor, float* out);

  // All six, in the order above.
  void apply(const std::uint8_t* in, const Augmentation& augmentation, float* out);

  // What the kernels work in. `values` is the number in one image.
  struct Scratch {
    std::size_t size = 0;
    std::size_t values = 0;
    BlurTaps taps{};
    std::vector<std::uint8_t> bytes;  // one image
    std::vector<float> padded;        // one image, with room for the blur's border on two sides
    std::vector<float> wide;          // the same
  };

 private:
  Scratch scratch_;
  std::array<std::vector<std::uint8_t>, 2> bytes_;  // between the filters of apply()
  std::array<std::vector<float>, 2> floats_;
};

}  // namespace gradgauge
