// The step from one interval to another, of which the matching rule is made.
#pragma once

#include "doubles.hpp"

namespace pyqmap {
namespace {

// The point of [y0, y1] that corresponds to `x` in [x0, x1], for x0 <= x. A `bend` of 1 gives a
// straight line, and any other divides the odds t / (1 - t) of the fraction t by that number. The
// result never decreases as `x` grows, and is y1 if x0 equals x1.
template <class T>
inline T interpolate(T x, T x0, T x1, T y0, T y1, double bend = 1) {
  T t = (x - x0) / (x1 - x0);
  if (bend != 1) t = 1 / (1 + bend * (1 / absolute(t) - 1));
  return x < x1 ? lesser(y0 + t * (y1 - y0), y1) : y1;
}

}  // namespace
}  // namespace pyqmap
