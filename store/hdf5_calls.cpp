#include "store/hdf5_calls.hpp"

#include <csignal>
#include <cstdlib>

namespace gradgauge::h5 {

std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  [[maybe_unused]] static const bool prepared = [] {
    // Many cluster file systems refuse locks, and none is needed: a file is never changed once it has its name.
    // The variable works in every version since 1.10, and overrides the property that later ones have.
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    // The library's exit handler crashes on a file whose closing failed, as on a full disk.
    H5dont_atexit();
    // Past `ulimit -f`, a write should fail as on a full disk, rather than end the process.
    return std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR;
  }();
  // A thread-safe build keeps this setting for each thread.
  [[maybe_unused]] thread_local const herr_t silenced = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

std::string last_cause() {
  struct Entry {
    hid_t kind = H5I_INVALID_HID;
    std::string text;
  } innermost;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<Entry*>(out) = {entry->min_num, entry->desc};
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &innermost);
  const auto& [kind, text] = innermost;
  if (kind == H5E_NOTHDF5) return "it is another kind of file, or its start is damaged";
  if (kind == H5E_TRUNCATED) return fmt::format("it is cut off ({})", text);
  if (text.find("checksum") != std::string::npos) return "the file is damaged: it fails its checksum";
  constexpr std::string_view quote = "error message = '";  // the system's own words
  const std::size_t at = text.find(quote);
  if (at == std::string::npos) return text;
  const std::size_t first = at + quote.size();
  return text.substr(first, text.find('\'', first) - first);
}

Handle creating_parents() {
  Handle properties(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(properties, 1);
  return properties;
}

}  // namespace gradgauge::h5
