#pragma once

#include <memory>

#include "app/command.hpp"

namespace gradgauge {

std::unique_ptr<Command> make_elastic_command();

}  // namespace gradgauge
