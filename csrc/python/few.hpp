// Map a small batch straight from NumPy's arrays, since converting them in Python would cost far
// more than the events do.
#pragma once

#include <pybind11/numpy.h>

#include <optional>
#include <vector>

#include "../engine.hpp"
#include "../floats.hpp"
#include "../load/invalid.hpp"
#include "../load/model.hpp"
#include "../results.hpp"

namespace pyqmap {

namespace py = pybind11;

constexpr Index kMaxFew = 4096;  // events; more may be worth threads
constexpr Index kKeepsGil = 16;  // fewer events can take less time than getting the GIL back

template <class From, class Row, class To>
bool convert(const py::array& array, Index count, Row row, To* out) {
  const char* bytes = static_cast<const char*>(array.data());
  for (Index i = 0, stride = array.strides(0); i < count; ++i) {
    From value;
    std::memcpy(&value, bytes + stride * row(i), sizeof value);
    out[i] = static_cast<To>(value);
  }
  return true;
}

// Reads row(0) to row(count - 1). Returns false unless they are numbers, and integers for a key.
template <class Row, class To>
bool read_rows(py::handle column, Index count, Row row, To* out) {
  const auto array = py::reinterpret_borrow<py::array>(column);
  const py::dtype type = array.dtype();
  if (type.byteorder() == '>') return false;
  const char kind = type.kind();
  const auto integers = [&](auto with_sign) {
    using Signed = decltype(with_sign);
    if (kind == 'i') return convert<Signed>(array, count, row, out);
    if (kind == 'u') return convert<std::make_unsigned_t<Signed>>(array, count, row, out);
    return false;
  };
  const bool is_float = kind == 'f' && std::is_same_v<To, double>;
  switch (type.itemsize()) {
    case 1:
      return integers(std::int8_t{});
    case 2:
      return integers(std::int16_t{});
    case 4:
      return is_float ? convert<float>(array, count, row, out) : integers(std::int32_t{});
    case 8:
      return is_float ? convert<double>(array, count, row, out) : integers(std::int64_t{});
    default:
      return false;
  }
}

// The same for a whole column, which must have `size` rows.
template <class To>
bool read_column(py::handle column, Index size, To* out) {
  if (py::reinterpret_borrow<py::array>(column).shape(0) != size) return false;
  return read_rows(column, size, [](Index row) { return row; }, out);
}

// Whether this is a one-dimensional ndarray and no subclass, which might hide values behind a mask.
inline bool is_plain_vector(py::handle column) {
  return py::isinstance<py::array>(column) &&
         std::strcmp(Py_TYPE(column.ptr())->tp_name, "numpy.ndarray") == 0 &&
         py::reinterpret_borrow<py::array>(column).ndim() == 1;
}

template <class T>
py::array result_column(const Plan& plan, Index index, Index size, double* columns,
                        const double* corrected) {
  py::array_t<T> column(size);
  store_results(plan, index, size, columns, corrected, column.mutable_data());
  return std::move(column);
}

// {target: its column}, or None if these columns need the general way. `names` are the inputs'.
inline py::object map_few(const Engine& engine, const py::dict& table, const py::tuple& names,
                          const py::list& keys, bool nearest) {
  const Plan& plan = engine.plan;
  const Index n_inputs = plan.n_controls + plan.n_stages, n_keys = length(keys);
  require(length(names) == n_inputs, "a name is needed for each input");
  const auto name = [&](Index index) { return PyTuple_GET_ITEM(names.ptr(), index); };
  std::vector<py::object> columns;
  columns.reserve(names.size());
  for (Index index = 0; index < n_inputs; ++index) {
    PyObject* column = PyDict_GetItem(table.ptr(), name(index));
    if (!column || !is_plain_vector(column)) return py::none();
    columns.push_back(py::reinterpret_borrow<py::object>(column));
  }
  for (const py::handle column : keys)
    if (!is_plain_vector(column)) return py::none();
  const auto input = [&](Index index) { return py::reinterpret_borrow<py::array>(columns[index]); };
  const Index size = input(0).shape(0);
  if (size == 0 || size > std::min(kMaxFew, plan.chunk_length)) return py::none();

  const DefaultArithmetic arithmetic;
  std::vector<double> values((n_inputs + plan.n_stages) * size);
  std::vector<std::uint64_t> key_values(n_keys * size);
  for (Index index = 0; index < n_inputs; ++index)
    if (!read_column(columns[index], size, &values[size * index])) return py::none();
  for (Index key = 0; key < n_keys; ++key)
    if (!read_column(keys[key], size, &key_values[size * key])) return py::none();
  bool is_float32[kMaxInputs];
  for (Index index = 0; index < plan.n_stages; ++index) {
    const py::dtype type = input(plan.n_controls + index).dtype();
    const Stage& stage = plan.stages[index];
    const double step = stage.frame ? stage.frame->step : stage.step;
    if (type.kind() != 'f' && step != 0) return py::none();  // may stay integer
    is_float32[index] = type.kind() == 'f' && type.itemsize() == 4;
  }

  double* corrected = &values[size * n_inputs];
  {
    std::optional<py::gil_scoped_release> release;
    if (size >= kKeepsGil) release.emplace();
    engine.map_events({size, values.data(), n_keys, key_values.data()}, nearest, corrected);
  }
  py::dict results;
  for (Index index = 0; index < plan.n_stages; ++index)
    results[py::handle(name(plan.n_controls + index))] =
        is_float32[index] ? result_column<float>(plan, index, size, values.data(), corrected)
                          : result_column<double>(plan, index, size, values.data(), corrected);
  return std::move(results);
}

}  // namespace pyqmap
