#pragma once

#include <gtest/gtest.h>

#include <span>
#include <string>

#include "store/hdf5.hpp"

namespace gradgauge::testing {

// A file of tests/reference, or of GRADGAUGE_REFERENCE_DIR when that is set.
Path reference_path(const std::string& name);
h5::Group reference_file(const std::string& name);

// Compares `values` with `dataset` from its flat position `first`, each within its `dataset`_tol. A NaN fails.
::testing::AssertionResult matches(const h5::Group& file, const std::string& dataset, std::span<const double> values,
                                   std::size_t first = 0);
::testing::AssertionResult matches(const h5::Group& file, const std::string& dataset, std::span<const float> values,
                                   std::size_t first = 0);

}  // namespace gradgauge::testing
