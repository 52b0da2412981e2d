#include "slurm/shell.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/error.hpp"

namespace gradgauge {

std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ") += shell_quoted(word);
  return line;
}

ShellResult run_shell(const std::string& command) {
  FILE* pipe = ::popen(("exec </dev/null 2>&1; " + command).c_str(), "r");
  if (pipe == nullptr) throw bad_input("cannot start a shell: {}", std::strerror(errno));
  ShellResult result;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) {
    result.output += static_cast<char>(letter);
  }
  if (result.output.ends_with('\n')) result.output.pop_back();
  const int status = ::pclose(pipe);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace gradgauge
