#include "core/clock.hpp"

#include <fmt/chrono.h>

namespace gradgauge {

std::string utc_timestamp() { return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace gradgauge
