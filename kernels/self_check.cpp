#include "kernels/self_check.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/error.hpp"
#include "core/random.hpp"
#include "kernels/bucket_kernels.hpp"
#include "kernels/click_math.hpp"
#include "kernels/math.hpp"
#include "kernels/update_math.hpp"

namespace gradgauge {
namespace {

// Shares of an array's largest value. The first is well below TF32's error, so it catches TF32 that nobody asked for.
constexpr double fp32_tolerance = 3e-5;
constexpr double tf32_tolerance = 5e-3;
constexpr double f16_tolerance = 2e-3;  // a sum in another order may round to the next f16

// One check's arrays on one device. They start with the same values on every device, outputs too, and all are compared
// afterwards with a few elements past their ends.
class Arrays {
 public:
  explicit Arrays(Device& on) : device(on), math(on.math()), buckets(on.bucket_kernels()) {}

  Elements elements(DType type, std::size_t count, double low, double high) {
    constexpr std::size_t beyond = 8;
    const RandomStream random = RandomStream{}.fork(compared_.size());
    return with_type(type, [&]<class T>(T) {
      std::vector<T> values(count + beyond);
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = T(static_cast<Arithmetic<T>>(random.uniform(i, low, high)));
      compared_.push_back({reinterpret_cast<std::byte*>(uploaded(values)), values.size(), type});
      return compared_.back().slice(0, count);
    });
  }
  float* floats(std::size_t count, double low = -1, double high = 1) {
    return reinterpret_cast<float*>(elements(DType::f32, count, low, high).data);
  }

  template <class T>
  T* uploaded(const std::vector<T>& values) {
    auto* data = reinterpret_cast<T*>(memory_.emplace_back(device.allocate(values.size() * sizeof(T))).get());
    device.write<T>(data, values);
    return data;
  }
  float* unset(std::size_t count) { return uploaded(std::vector<float>(count, NAN)); }
  template <class Shape>
  float* scratch(const Shape& shape) {
    return unset(math.scratch_count(shape));
  }

  std::vector<std::vector<double>> contents() const {
    std::vector<std::vector<double>> all;
    for (const Elements& array : compared_) {
      with_type(array.type, [&]<class T>(T) {
        auto& values = all.emplace_back();
        for (const T value : device.read(reinterpret_cast<const T*>(array.data), array.count))
          values.push_back(static_cast<double>(static_cast<Arithmetic<T>>(value)));
      });
    }
    all.push_back(answers);
    return all;
  }

  Device& device;
  Math& math;
  BucketKernels& buckets;
  std::vector<double> answers;  // that calls gave the host

 private:
  std::vector<Memory> memory_;
  std::vector<Elements> compared_;
};

class KernelCheck {
 public:
  explicit KernelCheck(Device& device) : device_(device) {}

  void operator()(const std::string& name, double tolerance, const std::function<void(Arrays&)>& run) const {
    const auto results_on = [&](Device& device) {
      Arrays arrays(device);
      run(arrays);
      return arrays.contents();
    };
    const auto expected = results_on(*cpu_);
    const auto found = results_on(device_);
    for (std::size_t array = 0; array < expected.size(); ++array) {
      double largest = 0;
      for (const double value : expected[array]) largest = std::max(largest, std::abs(value));
      for (std::size_t i = 0; i < expected[array].size(); ++i) {
        if (std::abs(found[array][i] - expected[array][i]) <= tolerance * largest) continue;
        throw wrong_result("the self-check '{}' failed: element {} of array {} is {:.9g}, and {:.9g} on the CPU", name,
                           i, array, found[array][i], expected[array][i]);
      }
    }
  }

 private:
  Device& device_;
  std::unique_ptr<Device> cpu_ = make_cpu_device(1);
};

void check_packing(const KernelCheck& check, DType type, DType wire) {
  check(fmt::format("pack and unpack {} as {}", name_of(type), name_of(wire)), 0, [&](Arrays& on) {
    std::vector<PackedTensor> entries;
    std::size_t count = 0;
    for (const std::size_t length : {1, 301, 7, 64, 1029}) {
      entries.push_back({on.elements(type, length, -100, 100).data, count, length});
      count += length;
    }
    const PackTable table{on.uploaded(entries), entries.size(), type};
    on.buckets.pack(table, on.elements(wire, count, -100, 100), Stream::compute);
    on.buckets.unpack(on.elements(wire, count, -100, 100), table, Stream::compute);
  });
}

void check_buckets(const KernelCheck& check, DType type) {
  check_packing(check, type, type);
  if (type == DType::f32 || type == DType::f64) {
    for (const DType wire : {DType::f16, DType::bf16}) check_packing(check, type, wire);
  }
  check(fmt::format("divide {}", name_of(type)), 0,
        [&](Arrays& on) { on.buckets.divide(on.elements(type, 1031, -100, 100), 3, Stream::compute); });
  check(fmt::format("fill and compare {}", name_of(type)), 0, [&](Arrays& on) {
    CheckPattern pattern{.shift = 5};
    for (std::size_t i = 0; i < CheckPattern::period; ++i) pattern.values[i] = static_cast<double>(i) + 1;
    const Elements values = on.elements(type, 3001, -100, 0);
    on.buckets.fill(values, pattern);
    on.device.zero(values.slice(1500, 1201).data, 1201 * size_of(type), Stream::compute);
    const Mismatches wrong = on.buckets.compare(values, pattern);
    on.answers = {static_cast<double>(wrong.count), static_cast<double>(wrong.first)};
  });
}

void check_convolution(const KernelCheck& check, const Convolution& shape, double tolerance) {
  const Window& window = shape.window;
  const std::size_t in = window.input().count();
  const std::size_t out = shape.output().count();
  const auto named = [&](std::string_view what) {
    return fmt::format("{0} of a {1}x{1} convolution of stride {2} on {3} channels", what, window.size, window.stride,
                       window.channels);
  };
  // A call's arguments are made in an order that is the same on both devices, whichever the compiler chose.
  check(named("output"), tolerance, [&](Arrays& on) {
    on.math.convolve(shape, on.floats(in), on.floats(shape.kernel_count()), on.floats(out), on.scratch(shape));
  });
  check(named("input gradient"), tolerance, [&](Arrays& on) {
    for (const Write write : {Write::overwrite, Write::add}) {
      on.math.convolve_input_gradient(shape, on.floats(out), on.floats(shape.kernel_count()), on.floats(in), write,
                                      on.scratch(shape));
    }
  });
  check(named("kernel gradient"), tolerance, [&](Arrays& on) {
    on.math.convolve_kernel_gradient(shape, on.floats(in), on.floats(out), on.floats(shape.kernel_count()),
                                     on.scratch(shape));
  });
}

BatchNorm made_norm(Arrays& on, std::size_t channels) {
  return {.bias = on.floats(channels),
          .gamma = on.floats(channels),
          .beta = on.floats(channels),
          .moving_mean = on.floats(channels),
          .moving_variance = on.floats(channels, 0.5, 2),
          .mean = on.floats(channels),
          .inverse_deviation = on.floats(channels, 0.5, 2),
          .epsilon = 1e-3F,
          .moving_rate = 0.1F,
          .activation = Activation::relu};
}

// The output of a ReLU with the same zeros on every device.
float* activations(Arrays& on, Table shape) {
  float* y = on.floats(shape.count());
  on.math.add_bias(shape, on.floats(shape.channels, 0, 0), Activation::relu, y);
  return y;
}

void check_layers(const KernelCheck& all, int channels) {
  const auto check = [&](std::string_view name, const std::function<void(Arrays&)>& run) {
    all(fmt::format("{} on {} channels", name, channels), fp32_tolerance, run);
  };
  const Table shape{1103, channels};  // enough rows for all three passes of a sum
  const std::size_t count = shape.count();
  check("axpby", [&](Arrays& on) {
    for (const float b : {0.0F, 0.7F}) on.math.axpby(0.3F, on.floats(count), b, on.floats(count), count);
  });
  check("bias", [&](Arrays& on) { on.math.add_bias(shape, on.floats(channels), Activation::relu, on.floats(count)); });
  check("bias gradient", [&](Arrays& on) {
    on.math.add_bias_backward(shape, Activation::relu, activations(on, shape), on.floats(count), on.floats(channels),
                              on.scratch(shape));
  });
  check("batch normalisation", [&](Arrays& on) {
    for (const Mode mode : {Mode::training, Mode::inference}) {
      on.math.batch_norm(shape, made_norm(on, channels), mode, on.floats(count, 0, 3), on.floats(count),
                         on.floats(count), on.scratch(shape));
    }
  });
  check("batch normalisation's gradients", [&](Arrays& on) {
    on.math.batch_norm_backward(shape, made_norm(on, channels), activations(on, shape), on.floats(count),
                                on.floats(count), on.floats(channels), on.floats(channels), on.scratch(shape));
  });
  check("max pooling", [&](Arrays& on) {
    const Window window{3, 9, 7, channels, 3, 2, 1};
    const std::size_t out = window.out_rows() * channels;
    float* winners = on.floats(out);
    on.math.max_pool(window, on.floats(window.input().count()), on.floats(out), winners);
    on.math.max_pool_backward(window, on.floats(out), winners, on.floats(window.input().count()));
  });
  check("mean pooling", [&](Arrays& on) {
    const Table means{7, channels};
    on.math.mean_pool(means, 9, on.floats(9 * means.count()), on.floats(means.count()));
    on.math.mean_pool_backward(means, 9, on.floats(means.count()), on.floats(9 * means.count()));
  });
  check("softmax cross-entropy", [&](Arrays& on) {
    const Table logits{71, channels};
    const auto* labels = reinterpret_cast<std::int32_t*>(on.elements(DType::i32, logits.rows, 0, channels - 0.5).data);
    on.math.softmax_cross_entropy(logits, on.floats(logits.count(), -4, 4), labels, on.floats(logits.count(), 0, 0.01),
                                  on.floats(2), on.scratch(logits));
  });
  check("Adam", [&](Arrays& on) {
    on.math.adam({0.1F, 0.1F, 0.01F, 1e-7F}, on.floats(count), on.floats(count), on.floats(count),
                 on.floats(count, 0.1, 1), count);
  });
}

// Few table rows, so that each is named hundreds of times, and one that no id names.
Lookup made_lookup(Arrays& on, FloatFormat format) {
  Lookup lookup{5003, 3, 7, 5, 9, Combiner::mean, format};
  std::vector<std::int32_t> ids(lookup.samples * lookup.slots);
  for (std::size_t i = 0; i < ids.size(); ++i)
    ids[i] = static_cast<std::int32_t>(RandomStream{}.below(i, lookup.table_rows)) - 1;
  std::vector<std::int32_t> order(ids.size());
  std::vector<std::int32_t> counts;
  sort_ids(ids, lookup.table_rows, order.data(), counts);
  lookup.ids = on.uploaded(ids);
  lookup.order = on.uploaded(order);
  return lookup;
}

void check_clicks(const KernelCheck& all, FloatFormat format) {
  const bool half = format == FloatFormat::f16;
  const auto check = [&](std::string_view name, const std::function<void(Arrays&, ClickMath&)>& run) {
    all(fmt::format("{} in {}", name, half ? "f16" : "f32"), half ? f16_tolerance : fp32_tolerance,
        [&](Arrays& on) { run(on, on.math.clicks()); });
  };
  constexpr std::size_t count = 1103;
  check("rescale and column copy", [&](Arrays& on, ClickMath& math) {
    math.rescale(0.3F, on.floats(1, 2, 3), format, on.floats(count), on.floats(count), count);
    math.copy_column(format, on.floats(3 * count), 3, on.floats(5 * count), 5, count);
  });
  check("bias and dropout", [&](Arrays& on, ClickMath& math) {
    math.finish_dense({count, 5}, {Activation::relu, {0.3F, {7}}, format}, on.floats(5), on.floats(5 * count));
  });
  check("embedding gather", [&](Arrays& on, ClickMath& math) {
    const Lookup lookup = made_lookup(on, format);
    for (const Write write : {Write::overwrite, Write::add})
      math.gather(lookup, on.floats(lookup.table_rows * lookup.width), on.floats(lookup.samples * lookup.stride),
                  write);
  });
  check("embedding scatter", [&](Arrays& on, ClickMath& math) {
    const Lookup lookup = made_lookup(on, format);
    math.scatter(lookup, on.floats(lookup.samples * lookup.stride), on.floats(lookup.table_rows * lookup.width),
                 on.unset(math.scatter_scratch_count(lookup)));
  });
  if (half) return;
  check("binary cross-entropy", [&](Arrays& on, ClickMath& math) {
    const auto* labels = reinterpret_cast<std::int32_t*>(on.elements(DType::i32, count, 0, 1.9).data);
    math.binary_cross_entropy(count, on.floats(count, -4, 4), labels, on.floats(count, 0, 1e-3), on.floats(2),
                              on.unset(math.loss_scratch_count(count)));
  });
}

void check_updates(const KernelCheck& check, bool overflows) {
  check(overflows ? "optimizers after an overflow" : "SGD, RMSprop and FTRL", fp32_tolerance, [&](Arrays& on) {
    constexpr std::size_t count = 1103;
    auto* state = reinterpret_cast<LossScaleState*>(on.floats(sizeof(LossScaleState) / sizeof(float)));
    on.device.write<LossScaleState>(state, std::vector<LossScaleState>{{.scale = 4}});
    std::vector<float> tested(count, 1);
    if (overflows) tested[count - 2] = INFINITY;
    const auto update = [&] { return Update{on.floats(count), on.floats(count), count, state}; };
    UpdateMath& math = on.math.updates();
    math.check_finite(on.uploaded(tested), count, state);
    math.sgd(0.1F, update());
    math.rmsprop({0.1F, 0.9F, 1e-7F}, update(), on.floats(count, 0.1, 1));
    math.ftrl({0.5F, 0.01F, 0.02F}, update(), on.floats(count, 0.1, 1), on.floats(count));
    math.adjust_loss_scale(1, state);
  });
}

}  // namespace

void self_check_kernels(Device& device, MathMode mode) {
  const KernelCheck check(device);
  for (std::size_t type = 0; type < EnumNames<DType>::names.size(); ++type)
    check_buckets(check, static_cast<DType>(type));
  for (const FloatFormat format : {FloatFormat::f32, FloatFormat::f16}) check_clicks(check, format);
  for (const bool overflows : {false, true}) check_updates(check, overflows);
  const double tolerance = mode == MathMode::tf32 ? tf32_tolerance : fp32_tolerance;
  for (const int channels : {5, 20}) {  // kernels take a multiple of four channels another way
    check_layers(check, channels);
    check_convolution(check, {{3, 9, 7, channels, 1, 1, 0}, channels + 8}, tolerance);
    check_convolution(check, {{3, 9, 7, channels, 1, 2, 0}, channels + 8}, tolerance);
    check_convolution(check, {{3, 9, 7, channels, 3, 2, 1}, channels + 8}, tolerance);
    check_convolution(check, {{190, 1, 1, channels}, channels + 8, FloatFormat::f16}, tf32_tolerance);  // as many bits
  }
}

}  // namespace gradgauge
