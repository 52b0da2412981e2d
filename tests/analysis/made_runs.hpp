// Runs with chosen timings. Tests use times that floats hold exactly.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/run.hpp"

namespace gradgauge::testing {

// A completed run of one generation, with these numbers of ranks on its nodes and no results.
Run launch_on(const std::vector<int>& ranks_per_node);

// Adds a case in which every rank takes `seconds[i]` in iteration i.
BenchCase& add_case(Run& run, const std::string& operation, const std::string& subject, std::int64_t bytes,
                    const std::vector<float>& seconds, const TextMap& settings = {{"algorithm", "library"}});

// Adds a training in which every rank spends `seconds[i]` on the forward pass of step i, and nothing on the rest.
TrainingRecord& add_training(Run& run, const std::vector<float>& seconds, int batch = 8);

float& phase_of(TrainingRecord& training, std::size_t step, std::size_t rank, Phase phase);

}  // namespace gradgauge::testing
