#pragma once

#include "collectives/group.hpp"

namespace gradgauge::testing {

// All ranks of a test program that runs under mpiexec. Every rank runs every test, so use EXPECT, not ASSERT: a rank
// that leaves a test early leaves the others waiting.
Group& world();

}  // namespace gradgauge::testing
