#include "slurm/folder_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/error.hpp"

namespace gradgauge {
namespace {

Path lock_file(const OutputFolder& folder) { return folder.root / "jobs/.lock"; }

}  // namespace

FolderLock::FolderLock(const OutputFolder& folder)
    : FolderLock(lock_file(folder),
                 fmt::format("another gradgauge run is at work in {}: see gradgauge status", folder.root.string())) {}

FolderLock::FolderLock(const Path& file) : FolderLock(file, file.string() + " is locked") {}

FolderLock::FolderLock(const Path& file, const std::string& refusal)
    : descriptor_(::open(file.c_str(), O_RDWR | O_CREAT, 0666)) {
  if (descriptor_ < 0) throw bad_input("cannot write {}: {}", file.string(), std::strerror(errno));
  struct flock whole_file {
    .l_type = F_WRLCK
  };
  if (::fcntl(descriptor_, F_OFD_SETLK, &whole_file) == 0 || (errno != EAGAIN && errno != EACCES)) return;
  ::close(descriptor_);
  throw bad_input("{}", refusal);
}

FolderLock::~FolderLock() { ::close(descriptor_); }

bool FolderLock::is_held(const OutputFolder& folder) { return is_held(lock_file(folder)); }

bool FolderLock::is_held(const Path& file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct flock whole_file {
    .l_type = F_WRLCK
  };
  const bool held = ::fcntl(descriptor, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
  ::close(descriptor);
  return held;
}

}  // namespace gradgauge
