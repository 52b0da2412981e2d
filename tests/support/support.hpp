#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string>

#include "core/error.hpp"
#include "core/files.hpp"

namespace gradgauge::testing {

// A fresh folder, removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

Path source_folder();
std::string read_text(const Path& file);
std::size_t occurrences(const std::string& text, const std::string& part);

::testing::AssertionResult mentions(const std::string& text, std::initializer_list<std::string> parts);

// Passes if `action` throws an Error with this exit code whose message holds all `parts`.
::testing::AssertionResult fails_with(const std::function<void()>& action, std::initializer_list<std::string> parts,
                                      ExitCode code = ExitCode::bad_input);

struct Outcome {
  int status = 0;  // 124 when the time ran out; 128 + n for signal n
  std::string out;
  std::string err;
};

// Runs a bash command line in `folder`.
Outcome shell(const std::string& command, const Path& folder, int timeout_seconds = 120);

std::string shell_word(const std::string& text);
std::string program();                           // the gradgauge program, as a shell word
std::string launched(int ranks);                 // the same under mpiexec
bool is_built_with(const std::string& library);  // as --version names it

}  // namespace gradgauge::testing
