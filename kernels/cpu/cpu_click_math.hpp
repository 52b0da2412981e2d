#pragma once

#include <memory>

#include "kernels/click_math.hpp"
#include "kernels/update_math.hpp"

namespace gradgauge {

std::unique_ptr<ClickMath> make_cpu_click_math(int threads);
std::unique_ptr<UpdateMath> make_cpu_update_math(int threads);

}  // namespace gradgauge
