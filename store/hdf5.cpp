// Files and groups. Datasets and attributes are in hdf5_values.cpp.
#include "store/hdf5.hpp"

#include "store/hdf5_calls.hpp"

namespace gradgauge::h5 {
namespace {

// The format of HDF5 1.10 has a checksum in each of its structures, which the default of that release lacks. It is also
// the upper bound, so that what a later library writes opens in an earlier one.
#if H5_VERSION_GE(1, 10, 2)
constexpr H5F_libver_t written_format = H5F_LIBVER_V110;
#else
constexpr H5F_libver_t written_format = H5F_LIBVER_LATEST;
#endif

// Generic, since the library's versions differ in the type of the third argument.
constexpr auto collect_name = [](hid_t /*group*/, const char* name, const auto* /*info*/, void* names) -> herr_t {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
};

Group root_of(const Subject& subject, hid_t file) {
  return Group(std::make_shared<const Group::State>(
      Group::State{subject.own(H5Gopen2(file, "/", H5P_DEFAULT)), subject.file, "/"}));
}

}  // namespace

const Path& Group::file() const { return state_->file; }
std::string Group::path_of(const std::string& name) const { return state_->path + name; }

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
  return state_->subject("look for", name).check(H5Lexists(state_->id, name.c_str(), H5P_DEFAULT)) > 0;
}

std::vector<std::string> Group::children() const {
  const auto lock = lock_library();
  std::vector<std::string> names;
  state_->subject("list", "").check(H5Literate(state_->id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names));
  return names;
}

bool Group::has_attribute(const std::string& name) const {
  const auto lock = lock_library();
  return state_->subject("look for the attribute", name).check(H5Aexists(state_->id, name.c_str())) > 0;
}

std::vector<std::string> Group::attribute_names() const {
  const auto lock = lock_library();
  std::vector<std::string> names;
  state_->subject("list", "").check(H5Aiterate2(state_->id, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names));
  return names;
}

Group open_file(const Path& path) {
  const Subject subject{path, "open", "it as HDF5"};
  std::error_code failure;
  const std::filesystem::file_status status = std::filesystem::status(path, failure);
  if (failure) throw subject.failure(failure.message());
  if (is_directory(status)) throw subject.failure("it is a folder");
  if (!is_regular_file(status)) throw subject.failure("it is not a regular file");  // opening a pipe would block
  if (std::filesystem::is_empty(path, failure)) throw subject.failure("it is empty");
  const auto lock = lock_library();
  return root_of(subject, subject.own(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)));
}

void write_file(const Path& path, const std::function<void(const Group&)>& fill) {
  const auto lock = lock_library();
  replace_file(path, [&](const Path& beside) {
    const Subject subject{path, "write", "the file"};
    const Handle access = subject.own(H5Pcreate(H5P_FILE_ACCESS));
    subject.check(H5Pset_libver_bounds(access, written_format, written_format));
    Handle file = subject.own(H5Fcreate(beside.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
    fill(root_of(subject, file));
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

}  // namespace gradgauge::h5
