// A replica's way to and from snapshot files. These run on one rank.
#pragma once

#include "store/snapshot.hpp"
#include "training/replica.hpp"

namespace gradgauge {

void save_checkpoint(const Path& file, const Replica& replica, const TrainingPosition& position);
void save_final_model(const Path& file, const Replica& replica);

// Throws unless the checkpoint has the values of `settings` under these keys.
void require_settings(const Path& file, const TextMap& settings, const std::vector<std::string>& keys);

// The weights alone, from either kind of file.
void load_weights(const Path& file, Replica& replica);

// The file's position. Throws unless it comes from the training that `expected` describes: workload, seed, settings and
// batch. On another number of ranks, the batch of them all may be what is equal, and an epoch may have another length.
TrainingPosition require_same_training(const Path& file, const TrainingPosition& expected);

void load_checkpoint(const Path& file, Replica& replica);

}  // namespace gradgauge
