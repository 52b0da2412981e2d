#include <cstdio>

#include "app/command_line.hpp"
#include "collectives/launch.hpp"

int main(int argc, char** argv) {
  using namespace gradgauge;
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    std::string answer;
    if (const auto command = parse_command_line(arguments, answer)) return static_cast<int>(command->run(arguments));
    if (launcher_rank() == 0) std::fputs(answer.c_str(), stdout);
    return 0;
  } catch (const std::exception& error) {
    return static_cast<int>(report_without_mpi(error));
  }
}
