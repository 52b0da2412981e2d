#include <cstdio>

#include "app/command_line.hpp"

int main(int argc, char** argv) {
  using namespace gradgauge;
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    std::string answer;
    if (const auto command = parse_command_line(arguments, answer)) return static_cast<int>(command->run(arguments));
    std::fputs(answer.c_str(), stdout);
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "gradgauge: %s\n", error.what());
    return static_cast<int>(error.code());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gradgauge: %s\n", error.what());
    return static_cast<int>(ExitCode::bad_input);
  }
}
