#pragma once

#include <string_view>

#include "core/files.hpp"

namespace gradgauge {

// Keeps a second `gradgauge run` or `elastic` away from the files of the first. Child processes inherit it, so it lasts
// while a local launch does. A file system without locks gives no such protection.
class FolderLock {
 public:
  // Throws if another process has it, saying that `rival` is at work.
  FolderLock(const Path& folder, std::string_view rival);
  FolderLock(const FolderLock&) = delete;
  ~FolderLock();

  static bool is_held(const Path& folder);

 private:
  int descriptor_;
};

}  // namespace gradgauge
