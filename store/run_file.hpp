// The HDF5 form of a Run; docs/run-files.md describes it.
#pragma once

#include "core/files.hpp"
#include "store/run.hpp"

namespace gradgauge {

// Replaces `path` whole, or leaves it as it was.
void write_run(const Path& path, const Run& run);

// Throws for a file that is foreign, cut off, inconsistent or of a newer version. In what it returns, the arrays fit
// each other and the generation's ranks, and every time is finite and not negative.
Run read_run(const Path& path);

// False for a sound HDF5 file of another kind, such as a snapshot. Throws for what HDF5 cannot open.
bool is_run_file(const Path& path);

}  // namespace gradgauge
