// The loops in which the default fit spends its passes. pyqmap/_training/rows/cells.py says what
// they give, and has NumPy give the same bits.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "../kernel/common.hpp"
#include "../load/invalid.hpp"
#include "../load/model.hpp"

namespace pyqmap {

namespace py = pybind11;

using DoubleArray = py::array_t<double, py::array::c_style>;

// Calls visit(row, its cell) in order, without the GIL.
template <class Visit>
void each_cell(const std::vector<py::array>& axes, const std::vector<Index>& lengths, Index n_rows,
               Index n_cells, Visit visit) {
  struct Axis {
    const std::uint8_t* narrow;
    const std::uint16_t* wide;
    std::uint32_t length;
  };
  require(axes.size() == lengths.size() && n_cells <= INT32_MAX, "the cells have a wrong shape");
  std::vector<Axis> all;
  for (const py::array& axis : axes) {
    const bool is_wide = py::isinstance<py::array_t<std::uint16_t, py::array::c_style>>(axis);
    require(is_wide || py::isinstance<py::array_t<std::uint8_t, py::array::c_style>>(axis),
            "an axis must be contiguous uint8 or uint16");
    require(axis.size() == n_rows, "an axis has the wrong length");
    all.push_back({is_wide ? nullptr : static_cast<const std::uint8_t*>(axis.data()),
                   static_cast<const std::uint16_t*>(is_wide ? axis.data() : nullptr),
                   static_cast<std::uint32_t>(lengths[all.size()])});
  }
  py::gil_scoped_release release;
  const auto in_blocks = [&](auto zero) {
    using Cell = decltype(zero);
    constexpr Index kRows = 2048;
    for (Index first = 0; first < n_rows; first += kRows) {
      const Index count = std::min(n_rows - first, kRows);
      Cell cells[kRows] = {}, largest = 0;
      for (const Axis& axis : all) {
        const auto append = [&, length = static_cast<Cell>(axis.length)](const auto* codes) {
          for (Index i = 0; i < count; ++i)
            cells[i] = static_cast<Cell>(std::uint32_t{cells[i]} * length + codes[first + i]);
        };
        if (axis.wide)
          append(axis.wide);
        else
          append(axis.narrow);
      }
      for (Index i = 0; i < count; ++i) largest = std::max(largest, cells[i]);
      require(largest < n_cells, "a row lies beyond the cells");
      PYQMAP_UNROLL(4)
      for (Index i = 0; i < count; ++i) visit(first + i, cells[i]);
    }
  };
  if (n_cells <= 65536)
    in_blocks(std::uint16_t{});
  else
    in_blocks(std::uint32_t{});
}

inline void add_to_cells(const std::vector<py::array>& axes, const std::vector<Index>& lengths,
                         const DoubleArray& by_row, DoubleArray& by_cell) {
  each_cell(axes, lengths, by_row.size(), by_cell.size(),
            [from = by_row.data(), to = by_cell.mutable_data()](Index row, Index cell) {
              to[cell] += from[row];
            });
}

inline void add_from_cells(const std::vector<py::array>& axes, const std::vector<Index>& lengths,
                           const DoubleArray& by_cell, DoubleArray& by_row) {
  each_cell(axes, lengths, by_row.size(), by_cell.size(),
            [from = by_cell.data(), to = by_row.mutable_data()](Index row, Index cell) {
              to[row] += from[cell];
            });
}

// How many of the increasing thresholds lie below each value. NaN is above them all.
inline py::array_t<std::uint16_t> bins_of(const DoubleArray& thresholds,
                                          const DoubleArray& values) {
  const Index n_thresholds = thresholds.size(), size = values.size();
  require(n_thresholds < 65536, "too many thresholds");
  py::array_t<std::uint16_t> bins(size);
  const double *points = thresholds.data(), *all = values.data();
  std::uint16_t* out = bins.mutable_data();
  py::gil_scoped_release release;
  constexpr Index kTogether = 8;  // which hides the latency of each search
  for (Index first = 0; first < size; first += kTogether) {
    Index below[kTogether] = {};
    double group[kTogether];
    for (Index i = 0; i < kTogether; ++i) group[i] = all[std::min(first + i, size - 1)];
    for (Index count = n_thresholds; count > 0; count /= 2)
      for (Index i = 0; i < kTogether; ++i)
        below[i] += zero_unless(!(group[i] <= points[below[i] + (count - 1) / 2]), (count + 1) / 2);
    for (Index i = 0; i < std::min(kTogether, size - first); ++i)
      out[first + i] = static_cast<std::uint16_t>(below[i]);
  }
  return bins;
}

}  // namespace pyqmap
