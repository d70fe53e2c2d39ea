// A quick look at whether a map covers a batch, since NumPy would take longer than mapping it does.
#pragma once

#include <array>

#include "../coverage.hpp"
#include "vectors.hpp"

namespace pyqmap {

class Glance {
 public:
  // For each input: the ends of its intervals, and its seam and period, which may be 0.
  explicit Glance(const py::list& inputs) {
    for (const py::handle input : inputs) {
      const auto own = input.cast<py::tuple>();
      std::vector<double> ends;
      for (const py::handle end : own[0]) ends.push_back(end.cast<double>());
      inputs_.emplace_back(ends, Circle{own[1].cast<double>(), own[2].cast<double>()});
    }
  }

  // True if so few of some rows, spread over all, are not covered that Python need not count them.
  // Of the batches in which a tenth is not covered, about one in 500 passes.
  bool seems_covered(const py::dict& table, const py::tuple& names) const {
    require(names.size() == inputs_.size(), "a name is needed for each input");
    const DefaultArithmetic arithmetic;
    Index uncovered = 0;
    for (Index round = 0; round < kRounds; ++round) {
      std::array<bool, kRows> lacks{};
      for (std::size_t input = 0; input < inputs_.size(); ++input) {
        PyObject* column = PyDict_GetItem(table.ptr(), PyTuple_GET_ITEM(names.ptr(), input));
        double values[kRows];
        if (!column || !is_plain_vector(column) || !read_spread(column, round, values))
          return false;
        for (Index row = 0; row < kRows; ++row) lacks[row] |= !inputs_[input].hold(values[row]);
      }
      uncovered += std::count(lacks.begin(), lacks.end(), true);
      if (uncovered <= kAllowed * round) return true;
    }
    return false;
  }

 private:
  static constexpr Index kRounds = 4, kRows = 64, kAllowed = 4;  // rows in each further round

  // Multiples of the golden ratio lie evenly, and fall in step with no pattern of the rows.
  static bool read_spread(py::handle column, Index round, double* values) {
    const auto size =
        static_cast<std::uint64_t>(py::reinterpret_borrow<py::array>(column).shape(0));
    const auto row = [&](Index index) {
      const std::uint32_t turn = static_cast<std::uint32_t>(kRows * round + index) * 0x9E3779B9u;
      return static_cast<Index>(turn * size >> 32);
    };
    return size > 0 && with_values<double>(column, [&](const auto* first, Index stride) {
             const InputColumn<double> own(first, stride);
             for (Index index = 0; index < kRows; ++index) own.read(row(index), 1, values + index);
           });
  }

  std::vector<Intervals> inputs_;
};

}  // namespace pyqmap
