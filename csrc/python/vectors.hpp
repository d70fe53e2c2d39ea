// NumPy's vectors as the columns of csrc/columns.hpp.
#pragma once

#include <pybind11/numpy.h>

#include "../columns.hpp"
#include "../floats.hpp"
#include "../load/invalid.hpp"
#include "../load/model.hpp"

namespace pyqmap {

namespace py = pybind11;

// Whether this is a one-dimensional ndarray and no subclass, which might hide values behind a mask.
inline bool is_plain_vector(py::handle column) {
  return py::isinstance<py::array>(column) &&
         std::strcmp(Py_TYPE(column.ptr())->tp_name, "numpy.ndarray") == 0 &&
         py::reinterpret_borrow<py::array>(column).ndim() == 1;
}

// Calls use(values, stride in bytes), where `values` points to the vector's own type. Returns false
// instead unless that is an integer or, where `To` is double, a float32 or a float64.
template <class To, class Use>
bool with_values(py::handle vector, Use use) {
  const auto array = py::reinterpret_borrow<py::array>(vector);
  const py::dtype type = array.dtype();
  if (type.byteorder() == '>') return false;
  const auto as = [&](auto number) {
    use(static_cast<const decltype(number)*>(array.data()), Index{array.strides()[0]});
    return true;
  };
  const char kind = type.kind();
  const auto as_integers = [&](auto with_sign) {
    if (kind == 'i') return as(with_sign);
    if (kind == 'u') return as(std::make_unsigned_t<decltype(with_sign)>{});
    return false;
  };
  const bool is_float = kind == 'f' && std::is_same_v<To, double>;
  switch (type.itemsize()) {
    case 1:
      return as_integers(std::int8_t{});
    case 2:
      return as_integers(std::int16_t{});
    case 4:
      return is_float ? as(float{}) : as_integers(std::int32_t{});
    case 8:
      return is_float ? as(double{}) : as_integers(std::int64_t{});
    default:
      return false;
  }
}

// Points `column` at a plain vector of `size` rows. Returns false if it is none, or of a rare type.
template <class To>
bool view_vector(py::handle vector, Index size, InputColumn<To>& column) {
  if (!is_plain_vector(vector) || py::reinterpret_borrow<py::array>(vector).shape()[0] != size)
    return false;
  return with_values<To>(
      vector, [&](const auto* values, Index stride) { column = InputColumn<To>(values, stride); });
}

// The same for any array. NumPy converts those of rare types, and `kept` holds the copies.
template <class To>
void view_or_convert(py::handle array, Index size, InputColumn<To>& column, py::list& kept) {
  if (view_vector(array, size, column)) return;
  const py::array_t<To, py::array::forcecast> converted(py::reinterpret_borrow<py::object>(array));
  kept.append(converted);
  require(view_vector(converted, size, column), "the columns must be vectors of one length");
}

inline ResultColumn result_column(py::handle vector, Index size) {
  using Singles = py::array_t<float, py::array::c_style>;
  const bool is_float32 = py::isinstance<Singles>(vector);
  require(is_float32 || py::isinstance<py::array_t<double, py::array::c_style>>(vector),
          "results must be contiguous, and float32 or float64");
  auto array = py::reinterpret_borrow<py::array>(vector);
  require(array.size() == size, "results must be as long as the inputs");
  if (is_float32) return ResultColumn(static_cast<float*>(array.mutable_data()));
  return ResultColumn(static_cast<double*>(array.mutable_data()));
}

// Writes each target's results to its vector in `results`, and then those of the `others`. Each of
// those is an engine, and its `MapOfCall::same_simulation`.
inline void map_vectors(const Engine& engine, const py::tuple& inputs, const py::tuple& keys,
                        bool nearest, const py::tuple& results, const py::list& others) {
  const Index n_controls = engine.plan.n_controls, n_stages = engine.plan.n_stages;
  require(
      length(inputs) == n_controls + n_stages && length(results) == n_stages * (1 + length(others)),
      "a vector is needed for each input and for each result");
  const DefaultArithmetic arithmetic;
  EventColumns columns;
  const Index size = columns.size = static_cast<Index>(py::len(inputs[0]));
  columns.keys.resize(keys.size());
  py::list kept;
  for (std::size_t input = 0; input < inputs.size(); ++input)
    view_or_convert(inputs[input], size, columns.inputs[input], kept);
  for (std::size_t key = 0; key < keys.size(); ++key)
    view_or_convert(keys[key], size, columns.keys[key], kept);
  std::vector<ResultColumn> outputs;
  for (const py::handle vector : results) outputs.push_back(result_column(vector, size));

  std::vector<MapOfCall> maps = {{&engine, nullptr}};
  const std::unique_ptr<bool[]> are_same(new bool[outputs.size()]);
  for (const py::handle other : others) {
    const auto [own, same] = other.cast<std::pair<const Engine*, py::sequence>>();
    require(own && own->plan.n_controls == n_controls && own->plan.n_stages == n_stages &&
                &own->kernels == &engine.kernels,
            "the maps of a call must have the same inputs and the same backend");
    const Index first = n_stages * length(maps);
    for (Index stage = 0; stage < n_stages; ++stage)
      are_same[first + stage] = same[stage].cast<bool>();
    maps.push_back({own, &are_same[first]});
  }
  py::gil_scoped_release release;
  map_columns(maps.data(), length(maps), columns, outputs.data(), nearest);
}

}  // namespace pyqmap
