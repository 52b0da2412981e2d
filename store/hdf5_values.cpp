// Datasets and attributes.
//
// All that is written whole lies under a checksum, so that damage is an error and never another number. That rules out
// variable-length text: it is kept in a heap that has none, and on which the library crashes or hangs once it is
// damaged.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "core/units.hpp"
#include "store/hdf5_calls.hpp"

namespace gradgauge::h5 {
namespace {

constexpr std::size_t most_header_bytes = std::size_t{32} << 10;  // of a dataset that is kept in its own header
constexpr std::size_t chunk_bytes = std::size_t{512} << 10;       // fits the library's cache
constexpr double most_packing_ratio = 1032;                       // gzip's

template <class T>
hid_t native_type() {
  return std::is_same_v<T, float>          ? H5T_NATIVE_FLOAT
         : std::is_same_v<T, double>       ? H5T_NATIVE_DOUBLE
         : std::is_same_v<T, std::uint8_t> ? H5T_NATIVE_UINT8
         : std::is_same_v<T, std::int32_t> ? H5T_NATIVE_INT32
         : std::is_same_v<T, std::int64_t> ? H5T_NATIVE_INT64
                                           : H5T_NATIVE_UINT64;
}

Handle space_of(const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Handle(shape.empty() ? H5Screate(H5S_SCALAR)
                              : H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

std::vector<hsize_t> extents_of(const Subject& subject, hid_t space) {
  std::vector<hsize_t> extents(static_cast<std::size_t>(subject.check(H5Sget_simple_extent_ndims(space))));
  subject.check(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return extents;
}

// Calls `store(type, memory)` with the values as the library takes them.
template <class T, class Store>
void with_stored_form(std::span<const T> values, Store store) {
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t width = 1;
    for (const std::string& text : values) width = std::max(width, text.size());
    std::vector<char> letters(values.size() * width);
    for (std::size_t i = 0; i < values.size(); ++i) values[i].copy(&letters[i * width], width);
    const Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(type, width);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    store(type, letters.data());
  } else {
    store(native_type<T>(), values.data());
  }
}

// A small dataset shares its header's checksum. A large one is cut into about equal chunks, each with its own.
Handle checksummed_layout(const Subject& subject, const Shape& shape, std::size_t bytes) {
  Handle properties = subject.own(H5Pcreate(H5P_DATASET_CREATE));
  if (bytes > most_header_bytes) {
    std::vector<hsize_t> chunk(shape.begin(), shape.end());
    const std::size_t chunks = (bytes + chunk_bytes - 1) / chunk_bytes;
    chunk.at(0) = (chunk.at(0) + chunks - 1) / chunks;
    subject.check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), chunk.data()));
    subject.check(H5Pset_fletcher32(properties));
  } else if (bytes > 0) {
    subject.check(H5Pset_layout(properties, H5D_COMPACT));
  }
  return properties;
}

template <class T>
void write_attribute(const Subject& subject, hid_t group, const std::string& name, std::span<const T> values,
                     const Shape& shape) {
  with_stored_form(values, [&](hid_t type, const void* memory) {
    const Handle attribute =
        subject.own(H5Acreate2(group, name.c_str(), type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT));
    if (!values.empty()) subject.check(H5Awrite(attribute, type, memory));
  });
}

// In floating point, since a header's extents may overflow any integer.
double claimed_bytes(const Subject& subject, hid_t space, hid_t type) {
  auto bytes = static_cast<double>(H5Tget_size(type));
  for (const hsize_t extent : extents_of(subject, space)) bytes *= static_cast<double>(extent);
  return bytes;
}

double file_bytes(const Subject& subject, hid_t object) {
  hsize_t bytes = 0;
  subject.check(H5Fget_filesize(subject.own(H5Iget_file_id(object)), &bytes));
  return static_cast<double>(bytes);
}

void require_claim_within(const Subject& subject, double claimed, double held, double ratio = 1) {
  if (claimed <= held * ratio) return;
  throw subject.failure(
      fmt::format("it claims {}, and the file holds {} for it", readable_bytes(claimed), readable_bytes(held)));
}

// The library gives zeros for what was never written, at any size.
void require_storage(const Subject& subject, hid_t dataset) {
  const Handle properties = subject.own(H5Dget_create_plist(dataset));
  const auto stored = static_cast<double>(H5Pget_external_count(properties) > 0 ? 0 : H5Dget_storage_size(dataset));
  require_claim_within(
      subject, claimed_bytes(subject, subject.own(H5Dget_space(dataset)), subject.own(H5Dget_type(dataset))),
      std::min(stored, file_bytes(subject, dataset)), H5Pget_nfilters(properties) > 0 ? most_packing_ratio : 1);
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

// `transfer(type, memory)` is H5Dread or H5Aread.
template <class T, class Transfer>
std::vector<T> read_values(const Subject& subject, hid_t space, hid_t stored_type, Transfer transfer) {
  const auto count = static_cast<std::size_t>(subject.check(H5Sget_simple_extent_npoints(space)));
  std::vector<T> values(count);
  if (count == 0) return values;
  if constexpr (!std::is_same_v<T, std::string>) {
    subject.check(transfer(native_type<T>(), values.data()));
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

}  // namespace

Shape Group::shape(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  const std::vector<hsize_t> extents = extents_of(subject, subject.own(H5Dget_space(data)));
  return {extents.begin(), extents.end()};
}

double Group::unpacked_bytes(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  return claimed_bytes(subject, subject.own(H5Dget_space(data)), subject.own(H5Dget_type(data)));
}

void Group::require_stored(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  require_storage(subject, subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT)));
}

template <class T>
std::vector<T> Group::read(const std::string& dataset) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read", dataset);
  const Handle data = subject.own(H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT));
  require_filters(subject, data);
  require_storage(subject, data);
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
  with_stored_form(values, [&](hid_t type, const void* memory) {
    const Handle layout = checksummed_layout(subject, shape, values.size() * H5Tget_size(type));
    Handle data = subject.own(
        H5Dcreate2(state_->id, dataset.c_str(), type, space_of(shape), creating_parents(), layout, H5P_DEFAULT));
    if (!values.empty()) subject.check(H5Dwrite(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, memory));
    subject.check(H5Dclose(data.release()));  // the last chunks reach the disk only now
  });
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
                  return H5Dread(data, native_type<T>(), memory, file, H5P_DEFAULT, values.data());
                });
}

template <class T>
void Group::create_dataset(const std::string& dataset, const Shape& shape) const {
  const auto lock = lock_library();
  state_->subject("write", dataset)
      .own(H5Dcreate2(state_->id, dataset.c_str(), native_type<T>(), space_of(shape), creating_parents(), H5P_DEFAULT,
                      H5P_DEFAULT));
}

template <class T>
void Group::write_rows(const std::string& dataset, std::int64_t first, std::span<const T> values) const {
  const auto lock = lock_library();
  transfer_rows(state_->subject("write", dataset), H5Dopen2(state_->id, dataset.c_str(), H5P_DEFAULT), first,
                values.size(), [&](hid_t data, hid_t memory, hid_t file) {
                  return H5Dwrite(data, native_type<T>(), memory, file, H5P_DEFAULT, values.data());
                });
}

bool Group::has_text_attribute(const std::string& name) const {
  if (!has_attribute(name)) return false;
  const auto lock = lock_library();
  const Subject subject = state_->subject("read the attribute", name);
  const Handle attribute = subject.own(H5Aopen(state_->id, name.c_str(), H5P_DEFAULT));
  return H5Tget_class(subject.own(H5Aget_type(attribute))) == H5T_STRING &&
         H5Sget_simple_extent_npoints(subject.own(H5Aget_space(attribute))) == 1;
}

template <class T>
std::vector<T> Group::attribute_list(const std::string& name) const {
  const auto lock = lock_library();
  const Subject subject = state_->subject("read the attribute", name);
  const Handle attribute = subject.own(H5Aopen(state_->id, name.c_str(), H5P_DEFAULT));
  const Handle space = subject.own(H5Aget_space(attribute));
  const Handle stored_type = subject.own(H5Aget_type(attribute));
  require_claim_within(subject, claimed_bytes(subject, space, stored_type), file_bytes(subject, attribute));
  return read_values<T>(subject, space, stored_type,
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
