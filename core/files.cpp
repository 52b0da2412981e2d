#include "core/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/error.hpp"

namespace gradgauge {
namespace {

Error cannot_write(const Path& target, int error_number) {
  return bad_input("cannot write {}: {}", target.string(), std::strerror(error_number));
}

// Network file systems report a full disk or quota only now. Returns an errno, or 0.
int flush_to_disk(const Path& file) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int failure = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  return failure;
}

}  // namespace

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : Path("."); }

void replace_file(const Path& target, const std::function<void(const Path&)>& write) {
  // One fixed name, so that what a killed writer leaves is taken over by the next.
  const Path beside = folder_of(target) / ("." + target.filename().string() + ".part");
  try {
    write(beside);
    if (const int failure = flush_to_disk(beside)) throw cannot_write(target, failure);
    if (::rename(beside.c_str(), target.c_str()) != 0) throw cannot_write(target, errno);
  } catch (...) {
    ::unlink(beside.c_str());
    throw;
  }
}

void write_file(const Path& target, std::string_view contents) {
  replace_file(target, [&](const Path& beside) {
    std::ofstream out(beside, std::ios::binary);
    out << contents;
    out.close();
    if (!out) throw cannot_write(target, errno);
  });
}

void require_writable_folder(const Path& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  std::string probe = (folder / ".probe-XXXXXX").string();
  const int descriptor = failure ? -1 : ::mkstemp(probe.data());
  if (descriptor < 0) {
    throw bad_input("cannot write to the folder {}: {}", folder.string(),
                    failure ? failure.message() : std::strerror(errno));
  }
  ::close(descriptor);
  ::unlink(probe.c_str());
}

void require_new_file(const Path& file) {
  std::error_code unreadable;
  if (std::filesystem::exists(file, unreadable) &&
      !(std::filesystem::is_regular_file(file) && std::filesystem::is_empty(file))) {
    throw bad_input("{} exists, and is never overwritten: remove it or choose another name", file.string());
  }
  if (!file.has_filename()) throw bad_input("{} names a folder, not a file", file.string());
  require_writable_folder(folder_of(file));
  ::unlink(file.c_str());
}

void take_name(const Path& file) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 && errno == EEXIST)
    throw bad_input("another run is writing {}: choose another name", file.string());
  if (descriptor < 0) throw cannot_write(file, errno);
  ::close(descriptor);
}

}  // namespace gradgauge
