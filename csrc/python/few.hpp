// A whole small call of `map_events`, since finding its columns and making its results in Python
// would cost far more than the events do.
#pragma once

#include <optional>

#include "vectors.hpp"

namespace pyqmap {

constexpr Index kMaxFew = 4096;  // events; more may be worth threads
constexpr Index kKeepsGil = 16;  // fewer events can take less time than getting the GIL back

template <class T>
py::array new_results(Index size, ResultColumn& column) {
  py::array_t<T> results(size);
  column = ResultColumn(results.mutable_data());
  return std::move(results);
}

// {target: its column}, or None if these columns need the general way. `names` are the inputs'.
inline py::object map_few(const Engine& engine, const py::dict& table, const py::tuple& names,
                          const py::list& keys, bool nearest) {
  const Plan& plan = engine.plan;
  const Index n_inputs = plan.n_controls + plan.n_stages;
  require(length(names) == n_inputs, "a name is needed for each input");
  const auto name = [&](Index index) { return PyTuple_GET_ITEM(names.ptr(), index); };
  std::vector<py::object> vectors;  // which stay alive, whatever other threads do to the table
  vectors.reserve(names.size() + keys.size());
  for (Index index = 0; index < n_inputs; ++index) {
    PyObject* vector = PyDict_GetItem(table.ptr(), name(index));
    if (!vector) return py::none();
    vectors.push_back(py::reinterpret_borrow<py::object>(vector));
  }
  for (const py::handle key : keys) vectors.push_back(py::reinterpret_borrow<py::object>(key));
  if (!is_plain_vector(vectors[0])) return py::none();
  const auto input = [&](Index index) { return py::reinterpret_borrow<py::array>(vectors[index]); };

  EventColumns columns;
  const Index size = columns.size = input(0).shape(0);
  if (size == 0 || size > std::min(kMaxFew, plan.chunk_length)) return py::none();
  for (Index index = 0; index < n_inputs; ++index)
    if (!view_vector(vectors[index], size, columns.inputs[index])) return py::none();
  columns.keys.resize(vectors.size() - names.size());
  for (Index key = 0; key < length(columns.keys); ++key)
    if (!view_vector(vectors[n_inputs + key], size, columns.keys[key])) return py::none();

  py::dict results;
  ResultColumn outputs[kMaxInputs];
  for (Index index = 0; index < plan.n_stages; ++index) {
    const py::dtype type = input(plan.n_controls + index).dtype();
    const Stage& stage = plan.stages[index];
    const double step = stage.frame ? stage.frame->step : stage.step;
    if (type.kind() != 'f' && step != 0) return py::none();  // may stay integer
    const bool is_float32 = type.kind() == 'f' && type.itemsize() == 4;
    results[py::handle(name(plan.n_controls + index))] =
        is_float32 ? new_results<float>(size, outputs[index])
                   : new_results<double>(size, outputs[index]);
  }
  {
    const DefaultArithmetic arithmetic;
    std::optional<py::gil_scoped_release> release;
    if (size >= kKeepsGil) release.emplace();
    map_columns(engine, columns, outputs, nearest);
  }
  return std::move(results);
}

}  // namespace pyqmap
