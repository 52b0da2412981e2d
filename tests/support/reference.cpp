#include "tests/support/reference.hpp"

#include <cmath>
#include <cstdlib>

#include "tests/support/support.hpp"

namespace gradgauge::testing {

Path reference_path(const std::string& name) {
  const char* folder = std::getenv("GRADGAUGE_REFERENCE_DIR");
  return (folder != nullptr && *folder != '\0' ? Path(folder) : source_folder() / "tests/reference") / name;
}

h5::Group reference_file(const std::string& name) { return h5::open_file(reference_path(name)); }

::testing::AssertionResult matches(const h5::Group& file, const std::string& dataset, std::span<const double> values,
                                   std::size_t first) {
  const auto expected = file.read<double>(dataset);
  const auto tolerance = file.read<double>(dataset + "_tol");
  if (values.empty() || first + values.size() > expected.size()) {
    return ::testing::AssertionFailure() << dataset << " has no " << values.size() << " values from " << first;
  }
  for (std::size_t i = first; i < first + values.size(); ++i) {
    if (!(std::abs(values[i - first] - expected[i]) <= tolerance[i])) {
      return ::testing::AssertionFailure()
             << fmt::format("{}[{}] is {}, not {} ± {}", dataset, i, values[i - first], expected[i], tolerance[i]);
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult matches(const h5::Group& file, const std::string& dataset, std::span<const float> values,
                                   std::size_t first) {
  return matches(file, dataset, std::vector<double>(values.begin(), values.end()), first);
}

}  // namespace gradgauge::testing
