#pragma once

#include <chrono>
#include <string>

namespace gradgauge {

// Seconds on a monotonic clock. Only differences on one host mean anything.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Seconds since 1970, for times that outlive a process. Hosts agree on it only as well as their clocks do.
inline double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// The time of day in ISO 8601, such as 2026-01-31T12:00:00Z.
std::string utc_timestamp();

}  // namespace gradgauge
