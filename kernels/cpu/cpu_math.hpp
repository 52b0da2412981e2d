#pragma once

#include <memory>
#include <string>

#include "kernels/math.hpp"

namespace gradgauge {

std::unique_ptr<Math> make_cpu_math(int threads);

// What multiplies matrices, and the vector instructions chosen for this processor.
std::string cpu_math_libraries();

}  // namespace gradgauge
