// Replicas as threads of one process. They need no MPI.
#pragma once

#include <functional>

#include "collectives/group.hpp"

namespace gradgauge {

// Runs `work` once for each replica, the first on the calling thread, and returns when all have ended. A replica's
// group has all of them on one node, and a watchdog of its own with the options of `watchdog`. Each replica makes its
// own Device. One that throws releases the others, and the first failure is thrown here.
void run_on_threads(int replicas, const Watchdog& watchdog, const std::function<void(Group&)>& work);

}  // namespace gradgauge
