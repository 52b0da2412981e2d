// The inner loops of the CPU's arithmetic, for one thread. See kernels/math.hpp for the formulas.
#pragma once

#include <cstddef>

#include "kernels/math.hpp"

namespace gradgauge {

// Per-channel terms of y = (x − center)·scale + shift, or of dx = (dy − shift − (x − center)·slope)·scale.
struct ChannelTerms {
  const float* center = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* slope = nullptr;
};

// Compiled once for each instruction set. The loops that give `sums` [2, channels] overwrite them.
struct VectorLoops {
  const char* instruction_set;

  void (*axpby)(float a, const float* x, float b, float* y, std::size_t count);
  void (*adam)(const AdamStep& step, const float* gradients, float* weights, float* m, float* v, std::size_t count);
  // Between tables whose rows start these many floats apart.
  void (*move_rows)(Table shape, const float* from, std::size_t from_stride, float* to, std::size_t to_stride,
                    Write write);

  void (*add_bias)(Table shape, const float* bias, Activation activation, float* y);
  // Sums x and x².
  void (*sum_moments)(Table shape, const float* x, double* sums);
  void (*normalize)(Table shape, const ChannelTerms& terms, Activation activation, const float* x,
                    const float* shortcut, float* y);
  // Takes dy back through the activation. Sums dy and, unless x is null, dy·(x − mean).
  void (*sum_gradients)(Table shape, Activation activation, const float* y, float* dy, const float* x,
                        const float* mean, double* sums);
  void (*normalize_backward)(Table shape, const ChannelTerms& terms, const float* dy, float* x);

  // For one image.
  void (*max_pool)(const Window& window, const float* x, float* y, float* winners);
  void (*max_pool_backward)(const Window& window, const float* dy, const float* winners, float* dx);
};

// The best that this processor runs.
const VectorLoops& vector_loops();

}  // namespace gradgauge
