// The part of HDF5 that the formats use. Every failure is an Error that names the file and the object.
// Any thread may call it: one lock guards the library, whose usual builds are not thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/tensor_spec.hpp"

namespace gradgauge::h5 {

struct NumberType {
  enum Kind : std::uint8_t { signed_integer, unsigned_integer, floating };  // h5py's bool is an integer
  Kind kind;
  int digits;  // of a floating type's significand, in bits
};

// A group of an open file. Names may be paths such as "a/b"; writing creates the groups on the way.
// T is float, double, std::uint8_t, std::int32_t, std::int64_t, std::uint64_t or std::string. Numbers are converted
// on reading; text is written as UTF-8 of a fixed length, and read with either kind of length.
class Group {
 public:
  const Path& file() const;
  std::string path_of(const std::string& name) const;  // from the root, for messages

  Group open(const std::string& name) const;
  Group create(const std::string& name) const;
  bool has(const std::string& name) const;    // the groups on the way must exist
  std::vector<std::string> children() const;  // sorted bytewise

  Shape shape(const std::string& dataset) const;
  double unpacked_bytes(const std::string& dataset) const;
  // Throws if it claims more values than the file holds for it, as one that was never written does.
  void require_stored(const std::string& dataset) const;
  template <class T>
  std::vector<T> read(const std::string& dataset) const;  // requires that
  template <class T>
  void write(const std::string& dataset, std::span<const T> values, const Shape& shape) const;
  template <class T>
  void write(const std::string& dataset, const std::vector<T>& values) const {
    write<T>(dataset, values, {static_cast<std::int64_t>(values.size())});
  }

  // For datasets that are too large for memory. `values` are whole rows, along the first axis, from row `first` on.
  // Unlike all else that is written, they get no checksum.
  NumberType number_type(const std::string& dataset) const;  // throws unless it holds numbers that can be read
  template <class T>
  void read_rows(const std::string& dataset, std::int64_t first, std::span<T> values) const;
  template <class T>
  void create_dataset(const std::string& dataset, const Shape& shape) const;
  template <class T>
  void write_rows(const std::string& dataset, std::int64_t first, std::span<const T> values) const;

  bool has_attribute(const std::string& name) const;
  bool has_text_attribute(const std::string& name) const;  // with a single value
  std::vector<std::string> attribute_names() const;        // sorted bytewise
  template <class T>
  T attribute(const std::string& name) const;
  template <class T>
  std::vector<T> attribute_list(const std::string& name) const;
  template <class T>
  void set_attribute(const std::string& name, const T& value) const;
  template <class T>
  void set_attribute_list(const std::string& name, const std::vector<T>& values) const;

  struct State;
  explicit Group(std::shared_ptr<const State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<const State> state_;
};

// The root group. The file stays open while any of its groups is alive.
Group open_file(const Path& path);

// Has `fill` write the root group of a new file, which then replaces `path` whole (see replace_file).
// No group may outlive the call.
void write_file(const Path& path, const std::function<void(const Group&)>& fill);

std::string library_version();

}  // namespace gradgauge::h5
