// How a launch went. Launchers can exit 0 after losing a rank, so only a completed run file counts as success.
#pragma once

#include <string>

#include "core/error.hpp"
#include "slurm/campaign.hpp"

namespace gradgauge {

struct Verdict {
  ExitCode code = ExitCode::done;
  std::string reason;  // empty when done
};

// From the job's run file and log, and from its last state in Slurm where that is known.
Verdict judge(const std::string& job, const std::string& state, const OutputFolder& folder);

// A wrong result outweighs a refusal, and a refusal a stall.
ExitCode gravest(ExitCode first, ExitCode second);

}  // namespace gradgauge
