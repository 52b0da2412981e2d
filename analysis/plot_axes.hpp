// Ranges and ticks that a person would choose.
#pragma once

#include <string>
#include <vector>

#include "analysis/document.hpp"

namespace gradgauge {

struct Tick {
  double value = 0;
  std::string label;
};

struct AxisLayout {
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  double zero = 0;  // where a value of 0 is drawn; on a logarithmic axis, one tick left of the smallest value
  std::vector<Tick> ticks;

  double position(double value) const { return logarithmic && value <= 0 ? zero : value; }
};

// An axis that holds all `values`, which are finite.
AxisLayout lay_out_axis(Scale scale, std::vector<double> values);

std::string tick_label(Scale scale, double value);

}  // namespace gradgauge
