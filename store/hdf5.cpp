#include "store/hdf5.hpp"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <type_traits>

#include "core/error.hpp"

namespace gradgauge::h5 {
namespace {

// A header may claim any size; no dataset of ours comes near this.
constexpr std::size_t most_elements = std::size_t{1} << 31;

// Comes before every call of the library.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library() {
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

// The innermost entry of HDF5's error stack, cut down to the system's own words where it quotes them.
std::string last_cause() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* entry, void* out) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(out) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  constexpr std::string_view quote = "error message = '";
  const std::size_t at = cause.find(quote);
  if (at == std::string::npos) return cause;
  const std::size_t first = at + quote.size();
  return cause.substr(first, cause.find('\'', first) - first);
}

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

template <class T>
Handle memory_type() {
  if constexpr (std::is_same_v<T, std::string>) {
    Handle text(H5Tcopy(H5T_C_S1));
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_cset(text, H5T_CSET_UTF8);
    return text;
  } else {
    return Handle(H5Tcopy(std::is_same_v<T, float>          ? H5T_NATIVE_FLOAT
                          : std::is_same_v<T, double>       ? H5T_NATIVE_DOUBLE
                          : std::is_same_v<T, std::uint8_t> ? H5T_NATIVE_UINT8
                          : std::is_same_v<T, std::int32_t> ? H5T_NATIVE_INT32
                          : std::is_same_v<T, std::int64_t> ? H5T_NATIVE_INT64
                                                            : H5T_NATIVE_UINT64));
  }
}

Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Handle(shape.empty() ? H5Screate(H5S_SCALAR)
                              : H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

Handle creating_parents() {
  Handle properties(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(properties, 1);
  return properties;
}

// `transfer(type, memory)` is H5Dread or H5Aread.
template <class T, class Transfer>
std::vector<T> read_values(const Subject& subject, hid_t space, hid_t stored_type, Transfer transfer) {
  const auto count = static_cast<std::size_t>(subject.check(H5Sget_simple_extent_npoints(space)));
  if (count > most_elements / std::max<std::size_t>(1, H5Tget_size(stored_type) / 8)) {
    throw subject.failure(fmt::format("it claims {} elements, and the limit is {}", count, most_elements));
  }
  std::vector<T> values(count);
  if (count == 0) return values;
  if constexpr (!std::is_same_v<T, std::string>) {
    subject.check(transfer(memory_type<T>(), values.data()));
  } else if (H5Tget_class(stored_type) != H5T_STRING) {
    throw subject.failure("it is not text");
  } else if (H5Tis_variable_str(stored_type) > 0) {
    std::vector<char*> texts(count);
    subject.check(transfer(stored_type, texts.data()));
    for (std::size_t i = 0; i < count; ++i) {
      if (texts[i] != nullptr) values[i] = texts[i];
      H5free_memory(texts[i]);
    }
  } else {
    const std::size_t width = H5Tget_size(stored_type);
    std::vector<char> letters(count * width);
    subject.check(transfer(stored_type, letters.data()));
    for (std::size_t i = 0; i < count; ++i) values[i].assign(&letters[i * width], strnlen(&letters[i * width], width));
  }
  return values;
}

// `transfer(memory)` is H5Dwrite or H5Awrite.
template <class T, class Transfer>
void write_values(const Subject& subject, std::span<const T> values, Transfer transfer) {
  if (values.empty()) return;
  if constexpr (std::is_same_v<T, std::string>) {
    std::vector<const char*> texts(values.size());
    std::transform(values.begin(), values.end(), texts.begin(), [](const std::string& text) { return text.c_str(); });
    subject.check(transfer(texts.data()));
  } else {
    subject.check(transfer(values.data()));
  }
}

template <class T>
void write_attribute(const Subject& subject, hid_t group, const std::string& name, std::span<const T> values,
                     const Shape& shape) {
  const Handle type = memory_type<T>();
  const Handle attribute =
      subject.own(H5Acreate2(group, name.c_str(), type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT));
  write_values(subject, values, [&](const void* memory) { return H5Awrite(attribute, type, memory); });
}

std::vector<hsize_t> extents_of(const Subject& subject, hid_t space) {
  std::vector<hsize_t> extents(static_cast<std::size_t>(subject.check(H5Sget_simple_extent_ndims(space))));
  subject.check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return extents;
}

// `transfer(dataset, memory space, file space)` is H5Dread or H5Dwrite of `count` values, from row `first` on.
template <class Transfer>
void transfer_rows(const Subject& subject, hid_t dataset, std::int64_t first, std::size_t count, Transfer transfer) {
  Handle data = subject.own(dataset);
  const Handle space = subject.own(H5Dget_space(data));
  std::vector<hsize_t> extents = extents_of(subject, space);
  const hsize_t width = extents.empty() ? 0 : element_count(Shape(extents.begin() + 1, extents.end()));
  if (width == 0 || count % width != 0 || first < 0 || first + count / width > extents[0]) {
    throw subject.failure(fmt::format("{} values from row {} are not whole rows within it", count, first));
  }
  std::vector<hsize_t> start(extents.size());
  start[0] = first;
  extents[0] = count / width;
  subject.check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr));
  subject.check(transfer(data, space_of({extents.begin(), extents.end()}), space));
  subject.check(H5Dclose(data.release()));  // a small write reaches the disk only now
}

// Without this, reading would fail with a message about a folder of plugins.
void require_filters(const Subject& subject, hid_t dataset) {
  const Handle properties = subject.own(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        subject.check(H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr));
    if (H5Zfilter_avail(filter) <= 0) {
      throw subject.failure(
          fmt::format("this HDF5 library lacks its filter '{}'. Use gzip or no compression", name.data()));
    }
  }
}

template <class Info>
herr_t collect_name(hid_t /*group*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

struct Group::State {
  Handle id;
  Path file;
  std::string path;  // ends in a slash

  Subject subject(std::string_view verb, const std::string& name) const { return {file, verb, path + name}; }
  Group child(Handle child_id, const std::string& name) const {
    return Group(std::make_shared<const State>(State{std::move(child_id), file, path + name + "/"}));
  }
};

Group Group::open(const std::string& name) const {
  const auto lock = lock_library();
  return state_->child(state_->subject("read", name).own(H5Gopen2(state_->id, name.c_str(), H5P_DEFAULT)), name);
}

Group Group::create(const std::string& name) const {
  const auto lock = lock_library();
  const Handle links = creating_parents();
  return state_->child(
      state_->subject("write", name).own(H5Gcreate2(state_->id, name.c_str(), links, H5P_DEFAULT, H5P_DEFAULT)), name);
}

bool Group::has(const std::string& name) const {
  const auto lock = lock_library();
  return H5Lexists(state_->id, name.c_str(), H5P_DEFAULT) > 0;
}

std::vector<std::string> Group::children() const {
  const auto lock = lock_library();
  std::vector<std::string> names;
  state_->subject("list", "")
      .check(H5Literate(state_->id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5L_info_t>, &names));
  return names;
}

Shape Group::shape(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  const std::vector<hsize_t> extents = extents_of(subject, subject.own(H5Dget_space(data)));
  return {extents.begin(), extents.end()};
}

template <class T>
std::vector<T> Group::read(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  return read_values<T>(subject, subject.own(H5Dget_space(data)), subject.own(H5Dget_type(data)),
                        [&](hid_t type, void* out) { return H5Dread(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out); });
}

template <class T>
void Group::write(const std::string& dataset, std::span<const T> values, const Shape& shape) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("write", dataset);
  if (values.size() != element_count(shape)) {
    throw subject.failure(fmt::format("{} values do not fill the shape {}", values.size(), to_string(shape)));
  }
  const Handle type = memory_type<T>();
  const Handle space = space_of(shape);
  const Handle links = creating_parents();
  Handle data = subject.own(H5Dcreate2(state_->id, dataset.c_str(), type, space, links, H5P_DEFAULT, H5P_DEFAULT));
  write_values(subject, values,
               [&](const void* memory) { return H5Dwrite(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, memory); });
  subject.check(H5Dclose(data.release()));  // small datasets reach the disk only now
}

NumberType Group::number_type(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  require_filters(subject, data);
  const Handle type = subject.own(H5Dget_type(data));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_FLOAT) {
    std::size_t fraction_bits = 0;
    subject.check(H5Tget_fields(type, nullptr, nullptr, nullptr, nullptr, &fraction_bits));
    return {NumberType::floating, static_cast<int>(fraction_bits) + 1};
  }
  if (kind != H5T_INTEGER && kind != H5T_ENUM) throw subject.failure("it holds no plain numbers");
  return {H5Tget_sign(type) == H5T_SGN_NONE ? NumberType::unsigned_integer : NumberType::signed_integer};
}

template <class T>
void Group::read_rows(const std::string& dataset, std::int64_t first, std::span<T> values) const {
  const auto lock = lock_library();
  transfer_rows(state_->subject("read", dataset), H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT), first,
                values.size(), [&](hid_t data, hid_t memory, hid_t file) {
                  return H5Dread(data, memory_type<T>(), memory, file, H5P_DEFAULT, values.data());
                });
}

template <class T>
void Group::create_dataset(const std::string& dataset, const Shape& shape) const {
  const auto lock = lock_library();
  state_->subject("write", dataset)
      .own(H5Dcreate2(state_->id, dataset.c_str(), memory_type<T>(), space_of(shape), creating_parents(), H5P_DEFAULT,
                      H5P_DEFAULT));
}

template <class T>
void Group::write_rows(const std::string& dataset, std::int64_t first, std::span<const T> values) const {
  const auto lock = lock_library();
  transfer_rows(state_->subject("write", dataset), H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT), first,
                values.size(), [&](hid_t data, hid_t memory, hid_t file) {
                  return H5Dwrite(data, memory_type<T>(), memory, file, H5P_DEFAULT, values.data());
                });
}

bool Group::has_attribute(const std::string& name) const {
  const auto lock = lock_library();
  return H5Aexists(state_->id, name.c_str()) > 0;
}

std::vector<std::string> Group::attribute_names() const {
  const auto lock = lock_library();
  std::vector<std::string> names;
  state_->subject("list", "")
      .check(H5Aiterate2(state_->id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5A_info_t>, &names));
  return names;
}

template <class T>
std::vector<T> Group::attribute_list(const std::string& name) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read the attribute", name);
  const Handle attribute = subject.own(H5Aopen(state_->id, name.c_str(), H5P_DEFAULT));
  return read_values<T>(subject, subject.own(H5Aget_space(attribute)), subject.own(H5Aget_type(attribute)),
                        [&](hid_t type, void* out) { return H5Aread(attribute, type, out); });
}

template <class T>
T Group::attribute(const std::string& name) const {
  std::vector<T> values = attribute_list<T>(name);
  if (values.size() != 1) throw state_->subject("read the attribute", name).failure("it is not a single value");
  return std::move(values[0]);
}

template <class T>
void Group::set_attribute(const std::string& name, const T& value) const {
  const auto lock = lock_library();
  write_attribute<T>(state_->subject("write the attribute", name), state_->id, name, {&value, 1}, {});
}

template <class T>
void Group::set_attribute_list(const std::string& name, const std::vector<T>& values) const {
  const auto lock = lock_library();
  write_attribute<T>(state_->subject("write the attribute", name), state_->id, name, values,
                     {static_cast<std::int64_t>(values.size())});
}

Group open_file(const Path& path) {
  const auto lock = lock_library();
  const Subject subject{path, "open", "it as HDF5"};
  const Handle file = subject.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  return Group(
      std::make_shared<const Group::State>(Group::State{subject.own(H5Gopen2(file, "/", H5P_DEFAULT)), path, "/"}));
}

void write_file(const Path& path, const std::function<void(const Group&)>& fill) {
  const auto lock = lock_library();
  replace_file(path, [&](const Path& beside) {
    const Subject subject{path, "write", "the file"};
    Handle file = subject.own(H5Fcreate(beside.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    fill(Group(
        std::make_shared<const Group::State>(Group::State{subject.own(H5Gopen2(file, "/", H5P_DEFAULT)), path, "/"})));
    subject.check(H5Fclose(file.release()));
  });
}

std::string library_version() {
  const auto lock = lock_library();
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  H5get_libversion(&major, &minor, &patch);
  return fmt::format("HDF5 {}.{}.{}", major, minor, patch);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define GRADGAUGE_INSTANTIATE(T)                                                             \
  template std::vector<T> Group::read<T>(const std::string&) const;                          \
  template void Group::write<T>(const std::string&, std::span<const T>, const Shape&) const; \
  template T Group::attribute<T>(const std::string&) const;                                  \
  template std::vector<T> Group::attribute_list<T>(const std::string&) const;                \
  template void Group::set_attribute<T>(const std::string&, const T&) const;                 \
  template void Group::set_attribute_list<T>(const std::string&, const std::vector<T>&) const;
#define GRADGAUGE_INSTANTIATE_NUMBER(T)                                                    \
  GRADGAUGE_INSTANTIATE(T)                                                                 \
  template void Group::read_rows<T>(const std::string&, std::int64_t, std::span<T>) const; \
  template void Group::create_dataset<T>(const std::string&, const Shape&) const;          \
  template void Group::write_rows<T>(const std::string&, std::int64_t, std::span<const T>) const;
// NOLINTEND(bugprone-macro-parentheses)
GRADGAUGE_INSTANTIATE_NUMBER(float)
GRADGAUGE_INSTANTIATE_NUMBER(double)
GRADGAUGE_INSTANTIATE_NUMBER(std::uint8_t)
GRADGAUGE_INSTANTIATE_NUMBER(std::int32_t)
GRADGAUGE_INSTANTIATE_NUMBER(std::int64_t)
GRADGAUGE_INSTANTIATE_NUMBER(std::uint64_t)
GRADGAUGE_INSTANTIATE(std::string)

}  // namespace gradgauge::h5
