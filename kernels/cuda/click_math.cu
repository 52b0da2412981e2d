#include <cuda_launcher.hpp>
#include <stdexcept>

#include "kernels/cuda/cuda_click_math.hpp"
#include "kernels/cuda/scatter.hpp"
#include "kernels/cuda/softmax.hpp"

namespace gradgauge::cuda {
namespace {

template <int Width>
struct Rescale {
  float factor;
  const float* scale;
  FloatFormat precision;
  const float* x;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const float both = scale != nullptr ? factor * *scale : factor;
    auto values = load<Width>(x + index * Width);
    for (int i = 0; i < Width; ++i) values[i] = rounded(both * values[i], precision);
    store(y + index * Width, values);
  }
};

struct CopyColumn {
  FloatFormat precision;
  const float* from;
  int from_stride;
  float* to;
  int to_stride;

  GRADGAUGE_PORTABLE void operator()(std::size_t i) const {
    to[i * to_stride] = rounded(from[i * from_stride], precision);
  }
};

template <int Width>
struct FinishDense {
  std::size_t channels;
  Epilogue epilogue;
  const float* bias;
  float* y;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t at = index * Width;
    const std::uint32_t key = epilogue.dropout.row_key(at / channels);
    const auto first = static_cast<int>(at % channels);
    auto values = load<Width>(y + at);
    for (int i = 0; i < Width; ++i) values[i] = epilogue.apply(values[i], bias[first + i], key, first + i);
    store(y + at, values);
  }
};

// An index is one column of one sample.
struct Gather {
  Lookup lookup;
  const float* table;
  float* y;
  Write write;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t sample = index / lookup.width;
    const auto column = static_cast<int>(index % lookup.width);
    float& to = y[sample * lookup.stride + column];
    to = (write == Write::add ? to : 0) + lookup.combined(table, sample, column);
  }
};

// An index is a lane, with every `lanes`-th sample.
struct ScoreSamples {
  std::size_t samples;
  std::size_t lanes;
  const float* logits;
  const std::int32_t* labels;
  float* dlogits;
  Sums* scores;

  GRADGAUGE_PORTABLE void operator()(std::size_t lane) const {
    Sums score;
    for (std::size_t i = lane; i < samples; i += lanes) {
      const BinaryLoss sample = binary_loss(logits[i], labels[i]);
      score.first += sample.loss;
      score.second += sample.hit;
      dlogits[i] = static_cast<float>(sample.gradient / static_cast<double>(samples));
    }
    scores[lane] = score;
  }
};

std::size_t loss_lanes(std::size_t samples) { return samples < 4096 ? samples : 4096; }

class CudaClickMath final : public ClickMath {
 public:
  explicit CudaClickMath(Streams& streams) : streams_(streams) {}

  std::size_t scatter_scratch_count(const Lookup& lookup) const override {
    return 2 * SortedPieces::index_count(lookup);
  }
  std::size_t loss_scratch_count(std::size_t samples) const override { return loss_lanes(samples) * floats_in_sums; }

  void rescale(float factor, const float* scale, FloatFormat precision, const float* x, float* y,
               std::size_t count) override {
    with_width(count, {x, y}, [&](auto width) {
      launch(stream(), count / width, Rescale<decltype(width)::value>{factor, scale, precision, x, y});
    });
  }

  void copy_column(FloatFormat precision, const float* from, int from_stride, float* to, int to_stride,
                   std::size_t count) override {
    launch(stream(), count, CopyColumn{precision, from, from_stride, to, to_stride});
  }

  void finish_dense(Table shape, const Epilogue& epilogue, const float* bias, float* y) override {
    const std::size_t channels = shape.channels;
    with_width(channels, {y}, [&](auto width) {
      launch(stream(), shape.count() / width, FinishDense<decltype(width)::value>{channels, epilogue, bias, y});
    });
  }

  void gather(const Lookup& lookup, const float* table, float* y, Write write) override {
    launch(stream(), lookup.samples * lookup.width, Gather{lookup, table, y, write});
  }

  void scatter(const Lookup& lookup, const float* dy, float* dtable, float* scratch) override {
    if (lookup.order == nullptr) throw std::logic_error("a scatter on a GPU needs the order of its ids");
    const std::size_t count = SortedPieces::index_count(lookup);
    const SortedPieces pieces{lookup, dtable, scratch, scratch + count};
    check(cudaMemsetAsync(dtable, 0, sizeof(float) * lookup.table_rows * lookup.width, stream()), "cudaMemsetAsync");
    launch(stream(), count, SumPieces{pieces, dy});
    launch(stream(), SortedPieces::bundle_index_count(lookup), FoldBundles{pieces});
    launch(stream(), count, JoinPieces{pieces});
  }

  void binary_cross_entropy(std::size_t samples, const float* logits, const std::int32_t* labels, float* dlogits,
                            float* metrics, float* scratch) override {
    const std::size_t lanes = loss_lanes(samples);
    auto* scores = reinterpret_cast<Sums*>(scratch);
    launch(stream(), lanes, ScoreSamples{samples, lanes, logits, labels, dlogits, scores});
    use_totals(stream(), scores, lanes, 1, WriteMetrics{metrics, static_cast<double>(samples)});
  }

 private:
  StreamInUse stream() const { return streams_.use(Stream::compute); }

  Streams& streams_;
};

struct Sgd {
  float rate;
  Update update;

  GRADGAUGE_PORTABLE void operator()(std::size_t i) const {
    if (!update.is_skipped()) update.weights[i] -= rate * (update.unscale() * update.gradients[i]);
  }
};

// As on a CPU, it leaves alone what a gradient of 0 cannot change.
struct Rmsprop {
  RmspropStep step;
  Update update;
  float* v;

  GRADGAUGE_PORTABLE void operator()(std::size_t i) const {
    if (update.is_skipped()) return;
    const float gradient = update.gradients[i];
    float square = v[i];
    if (gradient == 0 && square == 0) return;
    if (gradient == 0) {
      square *= step.rho;
    } else {
      step.apply(update.unscale() * gradient, update.weights[i], square);
    }
    v[i] = square;
  }
};

struct Ftrl {
  FtrlStep step;
  Update update;
  float* n;
  float* z;

  GRADGAUGE_PORTABLE void operator()(std::size_t i) const {
    if (!update.is_skipped()) step.apply(update.unscale() * update.gradients[i], update.weights[i], n[i], z[i]);
  }
};

// Several indices may store the flag. All store the same value, and CUDA promises that one of them lands.
struct CheckFinite {
  const float* gradients;
  LossScaleState* state;

  GRADGAUGE_PORTABLE void operator()(std::size_t i) const {
    if (!is_finite(gradients[i])) state->overflow = 1;
  }
};

struct AdjustLossScale {
  float growth_interval;
  LossScaleState* state;

  GRADGAUGE_PORTABLE void operator()(std::size_t /*index*/) const { state->adjust(growth_interval); }
};

// A stretch of the arena may start anywhere, so these move one float at a time.
class CudaUpdateMath final : public UpdateMath {
 public:
  explicit CudaUpdateMath(Streams& streams) : streams_(streams) {}

  void sgd(float rate, const Update& update) override { run(update.count, Sgd{rate, update}); }
  void rmsprop(const RmspropStep& step, const Update& update, float* v) override {
    run(update.count, Rmsprop{step, update, v});
  }
  void ftrl(const FtrlStep& step, const Update& update, float* n, float* z) override {
    run(update.count, Ftrl{step, update, n, z});
  }
  void check_finite(const float* gradients, std::size_t count, LossScaleState* state) override {
    run(count, CheckFinite{gradients, state});
  }
  void adjust_loss_scale(float growth_interval, LossScaleState* state) override {
    run(1, AdjustLossScale{growth_interval, state});
  }

 private:
  template <class Body>
  void run(std::size_t count, const Body& body) const {
    launch(streams_.use(Stream::compute), count, body);
  }

  Streams& streams_;
};

}  // namespace

std::unique_ptr<ClickMath> make_click_math(Streams& streams) { return std::make_unique<CudaClickMath>(streams); }

std::unique_ptr<UpdateMath> make_update_math(Streams& streams) { return std::make_unique<CudaUpdateMath>(streams); }

}  // namespace gradgauge::cuda
