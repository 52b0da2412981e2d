// Output that is whole or absent: a file is written beside its final name, flushed, and renamed.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace gradgauge {

using Path = std::filesystem::path;

// Calls `write` with a hidden name beside `target`, then puts that file in the place of `target`.
// If anything throws, `target` stays as it was and the hidden file is removed.
void replace_file(const Path& target, const std::function<void(const Path&)>& write);

// The same for bytes in memory.
void write_file(const Path& target, std::string_view contents);

// Creates the folder if need be, and throws unless a file can be made in it.
void require_writable_folder(const Path& folder);

// Throws unless `file` can be written without replacing a result. An empty file, as mktemp leaves, is none, and
// is removed.
void require_new_file(const Path& file);

// Makes `file`, empty, or throws if another run has done so since require_new_file.
void take_name(const Path& file);

// The folder that holds `file`; "." for a bare name.
Path folder_of(const Path& file);

}  // namespace gradgauge
