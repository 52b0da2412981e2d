#include "slurm/folder_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/error.hpp"

namespace gradgauge {
namespace {

Path lock_file(const Path& folder) { return folder / ".lock"; }

}  // namespace

FolderLock::FolderLock(const Path& folder, std::string_view rival)
    : descriptor_(::open(lock_file(folder).c_str(), O_RDWR | O_CREAT, 0666)) {
  if (descriptor_ < 0) throw bad_input("cannot write {}: {}", lock_file(folder).string(), std::strerror(errno));
  struct flock whole_file {
    .l_type = F_WRLCK
  };
  if (::fcntl(descriptor_, F_OFD_SETLK, &whole_file) == 0 || (errno != EAGAIN && errno != EACCES)) return;
  ::close(descriptor_);
  throw bad_input("{} is at work in {}", rival, folder.string());
}

FolderLock::~FolderLock() { ::close(descriptor_); }

bool FolderLock::is_held(const Path& folder) {
  const int descriptor = ::open(lock_file(folder).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct flock whole_file {
    .l_type = F_WRLCK
  };
  const bool held = ::fcntl(descriptor, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
  ::close(descriptor);
  return held;
}

}  // namespace gradgauge
