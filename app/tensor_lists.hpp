#pragma once

#include <string_view>

#include "benchmarks/cases.hpp"

namespace gradgauge {

// `text` is a YAML file, a pattern such as 200x460KiB, a workload's name, or a name in configs/tensors/.
TensorList find_tensor_list(std::string_view text);

}  // namespace gradgauge
