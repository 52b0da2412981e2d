#pragma once

#include "slurm/campaign.hpp"

namespace gradgauge {

// Keeps a second `gradgauge run` out of a campaign's folder. Child processes inherit it, so it lasts while a local
// launch does. A file system without locks gives no such protection.
class FolderLock {
 public:
  explicit FolderLock(const OutputFolder& folder);  // throws if another process has it
  FolderLock(const FolderLock&) = delete;
  ~FolderLock();

  static bool is_held(const OutputFolder& folder);

 private:
  int descriptor_;
};

}  // namespace gradgauge
