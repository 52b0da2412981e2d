// What every call of the HDF5 library needs: its lock, handles that close themselves, and errors as messages.
#pragma once

#include <hdf5.h>

#include <mutex>

#include "core/error.hpp"
#include "store/hdf5.hpp"

namespace gradgauge::h5 {

// Comes before every call of the library.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library();

// Why the last call failed, from the innermost entry of the library's error stack.
std::string last_cause();

class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Handle() {
    const auto lock = lock_library();
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_;
};

// An object that is being read or written, for messages.
struct Subject {
  const Path& file;
  std::string_view verb;
  std::string name;

  Error failure(std::string_view cause) const {
    return bad_input("{}: cannot {} {}: {}", file.string(), verb, name, cause);
  }
  template <class Status>
  Status check(Status status) const {
    if (status < 0) throw failure(last_cause());
    return status;
  }
  Handle own(hid_t id) const { return Handle(check(id)); }
};

struct Group::State {
  Handle id;
  Path file;
  std::string path;  // ends in a slash

  Subject subject(std::string_view verb, const std::string& name) const { return {file, verb, path + name}; }
  Group child(Handle child_id, const std::string& name) const {
    return Group(std::make_shared<const State>(State{std::move(child_id), file, path + name + "/"}));
  }
};

// Link properties under which the groups on the way to a new object are made too.
Handle creating_parents();

}  // namespace gradgauge::h5
