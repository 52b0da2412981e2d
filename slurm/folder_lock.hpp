#pragma once

#include "slurm/campaign.hpp"

namespace gradgauge {

// Keeps a second `gradgauge run` or `elastic` away from the files of the first. Child processes inherit it, so it lasts
// while a local launch does. A file system without locks gives no such protection.
class FolderLock {
 public:
  explicit FolderLock(const OutputFolder& folder);  // throws if another process has it
  explicit FolderLock(const Path& file);
  FolderLock(const FolderLock&) = delete;
  ~FolderLock();

  static bool is_held(const OutputFolder& folder);
  static bool is_held(const Path& file);

 private:
  FolderLock(const Path& file, const std::string& refusal);

  int descriptor_;
};

}  // namespace gradgauge
