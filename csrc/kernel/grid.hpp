// The values of a target with a step: see docs/file-format.md.
#pragma once

#include "common.hpp"

namespace pyqmap {
namespace {

// The spacing of the grid around a value.
inline double step_at(const Grid& grid, double value) {
  if (grid.precision == 0) return grid.step;
  constexpr std::uint64_t kExponent = 0x7ff0000000000000;
  const double power_of_two = bit_cast<double>(bit_cast<std::uint64_t>(value) & kExponent);
  return greater(power_of_two * grid.precision, grid.step);
}

// y + (draw - 0.5) * step. With a mantissa, the step is that on the side to which the value moves,
// since the step just below a power of two is half of that above it.
inline double dithered(const Grid& grid, double y, double draw) {
  const double offset = draw - 0.5;
  return y + offset * step_at(grid, y + offset * step_at(grid, y));
}

inline double nearest_point(const Grid& grid, double value) {
  const double step = step_at(grid, value), k = ::floor((value - grid.origin) / step + 0.5);
  return grid.precision == 0 ? grid.origin + k * grid.numerator / grid.denominator : k * step;
}

// The nearest point of the grid that the data's side allows.
inline double on_grid(const Stage& stage, double value) {
  if (stage.step == 0) return value;
  return clamp(nearest_point(stage, value), stage.data.least, stage.data.greatest);
}

}  // namespace
}  // namespace pyqmap
