// The step from one interval to another, of which the matching rule is made.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

// For x0 <= x. It never decreases in x, and an interval of no width gives y1.
inline double interpolate(double x, double x0, double x1, double y0, double y1, double bend = 1) {
  const double t = (x - x0) / (x1 - x0),
               bent = bend == 1 ? t : 1 / (1 + bend * (1 / ::fabs(t) - 1));
  return x < x1 ? lesser(y0 + bent * (y1 - y0), y1) : y1;
}

}  // namespace
}  // namespace pyqmap
