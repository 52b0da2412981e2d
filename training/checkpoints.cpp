#include "training/checkpoints.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"

namespace gradgauge {
namespace {

Snapshot describe(const Replica& replica) {
  const Network& network = replica.model().network();
  SavedOptimizer optimizer{"main", std::string(replica.optimizer().name()), replica.optimizer().steps()};
  for (char& letter : optimizer.kind) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const Optimizer::Slot& slot : replica.optimizer().slots()) optimizer.slots.emplace_back(slot.name);
  SavedModel model{{}, network.keras_config};
  for (const NetworkTensor& tensor : network.tensors) {
    if (tensor.trainable) optimizer.tensors.push_back(model.weights.size());
    model.weights.push_back(tensor.spec);
  }
  return {model, {optimizer}};
}

float* place_of(const Replica& replica, const TensorKey& key) {
  if (!key.optimizer) return replica.model().values(key.tensor);
  return replica.optimizer().slots().at(key.slot).values + replica.model().offset(key.tensor);
}

TensorGetter reader_of(const Replica& replica) {
  return [&replica](const TensorKey& key, std::span<float> to) {
    replica.device().download(to.data(), place_of(replica, key), to.size_bytes(), Stream::compute);
    replica.device().synchronize(Stream::compute);
  };
}

TextMap identity_of(const TrainingPosition& position) {
  TextMap identity = position.settings;
  identity.insert({{"workload", position.workload},
                   {"ranks", std::to_string(position.ranks)},
                   {"batch", std::to_string(position.batch)},
                   {"seed", std::to_string(position.seed)}});
  return identity;
}

}  // namespace

void save_checkpoint(const Path& file, const Replica& replica, const TrainingPosition& position) {
  Snapshot snapshot = describe(replica);
  snapshot.position = position;
  write_snapshot(file, snapshot, reader_of(replica));
}

void save_final_model(const Path& file, const Replica& replica) {
  write_model(file, describe(replica).model, reader_of(replica));
}

TrainingPosition load_checkpoint(const Path& file, Replica& replica, const TrainingPosition& expected) {
  const TrainingPosition position = read_snapshot_position(file);
  if (position.workload != expected.workload) {
    throw bad_input("{} is a snapshot of {}, not of {}", file.string(), position.workload, expected.workload);
  }
  TextMap saved = identity_of(position);
  for (const auto& [key, value] : identity_of(expected)) {
    if (saved[key] != value) {
      throw bad_input("cannot resume from {}: it has {} {}, and this run has {}", file.string(), key, saved[key],
                      value);
    }
  }
  Snapshot snapshot = describe(replica);
  read_snapshot(file, snapshot, [&](const TensorKey& key, std::span<const float> from) {
    replica.device().write(place_of(replica, key), from);
  });
  replica.optimizer().set_steps(snapshot.optimizers[0].steps);
  return position;
}

}  // namespace gradgauge
