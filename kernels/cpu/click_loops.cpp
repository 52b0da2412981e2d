#include "kernels/cpu/click_loops.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/click_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradgauge::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void rescale(float factor, FloatFormat precision, const float* x, float* y, Range part) {
  if (precision == FloatFormat::f16) {
#pragma omp simd
    for (std::size_t i = part.first; i < part.end(); ++i) y[i] = rounded(factor * x[i], FloatFormat::f16);
    return;
  }
#pragma omp simd
  for (std::size_t i = part.first; i < part.end(); ++i) y[i] = factor * x[i];
}

template <FloatFormat precision>
HWY_FLATTEN void finish_rows(int channels, const Epilogue& given, const float* HWY_RESTRICT bias, float* HWY_RESTRICT y,
                             Range rows) {
  const Epilogue epilogue{given.activation, given.dropout, precision};
  for (std::size_t row = rows.first; row < rows.end(); ++row) {
    const std::uint32_t key = epilogue.dropout.row_key(row);
    float* values = y + row * channels;
    for (int c = 0; c < channels; ++c) values[c] = epilogue.apply(values[c], bias[c], key, c);
  }
}

void finish_dense(int channels, const Epilogue& epilogue, const float* bias, float* y, Range rows) {
  const auto loop =
      epilogue.precision == FloatFormat::f16 ? finish_rows<FloatFormat::f16> : finish_rows<FloatFormat::f32>;
  loop(channels, epilogue, bias, y, rows);
}

HWY_FLATTEN void gather(const Lookup& lookup, const float* table, float* y, Write write, Range samples) {
  const std::size_t width = lookup.width;
  for (std::size_t sample = samples.first; sample < samples.end(); ++sample) {
    float* to = y + sample * lookup.stride;
    if (write == Write::overwrite && lookup.slots == 1 && lookup.ids[sample] >= 0) {
      rescale(1, lookup.precision, table + lookup.ids[sample] * width, to, {0, width});
      continue;
    }
    for (int c = 0; c < lookup.width; ++c) {
      to[c] = (write == Write::add ? to[c] : 0) + lookup.combined(table, sample, c);
    }
  }
}

// A row's terms are added in the samples' order, whichever thread has it.
HWY_FLATTEN void scatter(const Lookup& lookup, const float* dy, float* dtable, Range table_rows) {
  const std::size_t width = lookup.width;
  const std::size_t entries = lookup.samples * lookup.slots;
  const auto is_mine = [&](std::int32_t id) {
    return static_cast<std::size_t>(id) - table_rows.first < table_rows.size;
  };
  std::memset(dtable + table_rows.first * width, 0, table_rows.size * width * sizeof(float));
  for (std::size_t entry = 0; entry < entries; ++entry) {
    if (!is_mine(lookup.ids[entry])) continue;
    const std::size_t sample = entry / lookup.slots;
    const float share = lookup.share(sample);
    const float* from = dy + sample * lookup.stride;
    float* to = dtable + lookup.ids[entry] * width;
#pragma omp simd
    for (std::size_t c = 0; c < width; ++c) to[c] += share * from[c];
  }
  if (lookup.precision == FloatFormat::f32) return;
  for (std::size_t entry = 0; entry < entries; ++entry) {
    if (is_mine(lookup.ids[entry])) rescale(1, lookup.precision, dtable, dtable, {lookup.ids[entry] * width, width});
  }
}

void sgd(float rate, const Update& update, Range part) {
  const float unscale = update.unscale();
  const float* gradients = update.gradients;
  float* weights = update.weights;
#pragma omp simd
  for (std::size_t i = part.first; i < part.end(); ++i) weights[i] -= rate * (unscale * gradients[i]);
}

constexpr std::size_t block = 64;

HWY_INLINE bool is_zero_block(const float* values) {
  std::uint32_t any = 0;
  for (std::size_t i = 0; i < block; ++i) any |= bits_of(values[i]);
  return any == 0;
}

// Memory bounds this pass, and most rows of a table have no gradient. Their weights stay, so they are not read; their
// v decays, and is not written once it has reached 0.
HWY_FLATTEN void rmsprop(const RmspropStep& given, const Update& update, float* HWY_RESTRICT v, Range part) {
  const RmspropStep step = given;
  const float unscale = update.unscale();
  const float* HWY_RESTRICT gradients = update.gradients;
  float* HWY_RESTRICT weights = update.weights;
  for (std::size_t first = part.first; first < part.end(); first += block) {
    const std::size_t end = std::min(first + block, part.end());
    if (end < first + block || !is_zero_block(gradients + first)) {
#pragma omp simd
      for (std::size_t i = first; i < end; ++i) step.apply(unscale * gradients[i], weights[i], v[i]);
    } else if (!is_zero_block(v + first)) {
      for (std::size_t i = 0; i < block; ++i) v[first + i] *= step.rho;
    }
  }
}

HWY_FLATTEN void ftrl(const FtrlStep& given, const Update& update, float* n, float* z, Range part) {
  const FtrlStep step = given;
  const float unscale = update.unscale();
  const float* gradients = update.gradients;
  float* weights = update.weights;
#pragma omp simd
  for (std::size_t i = part.first; i < part.end(); ++i) step.apply(unscale * gradients[i], weights[i], n[i], z[i]);
}

HWY_FLATTEN bool all_finite(const float* values, Range part) {
  std::uint32_t any = 0;
  for (std::size_t i = part.first; i < part.end(); ++i) any |= is_finite(values[i]) ? 0 : 1;
  return any == 0;
}

}  // namespace

const ClickLoops* click_table() {
  static const ClickLoops table{rescale, finish_dense, gather, scatter, sgd, rmsprop, ftrl, all_finite};
  return &table;
}

}  // namespace gradgauge::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradgauge {

HWY_EXPORT(click_table);

const ClickLoops& click_loops() { return *HWY_DYNAMIC_DISPATCH(click_table)(); }

}  // namespace gradgauge
#endif
