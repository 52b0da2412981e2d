#pragma once

#include <memory>

#include "app/command.hpp"

namespace gradgauge {

// gradgauge data ACTION NAME
std::unique_ptr<Command> make_data_command();

}  // namespace gradgauge
