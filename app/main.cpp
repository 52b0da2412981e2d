#include <cstdio>

#include "app/command_line.hpp"
#include "collectives/launch.hpp"

namespace gradgauge {
namespace {

ExitCode run_command_line(const std::vector<std::string>& arguments) {
  std::string answer;
  std::unique_ptr<Command> command;
  try {
    command = parse_command_line(arguments, answer);
  } catch (const Error& error) {
    return report_refused_options(error);
  }
  if (command) return command->run(arguments);
  if (launcher_rank() == 0) std::fputs(answer.c_str(), stdout);
  return ExitCode::done;
}

}  // namespace
}  // namespace gradgauge

int main(int argc, char** argv) {
  try {
    return static_cast<int>(gradgauge::run_command_line({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    return static_cast<int>(gradgauge::report_without_mpi(error));
  }
}
