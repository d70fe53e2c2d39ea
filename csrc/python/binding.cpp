// The Python face of the library: it checks sizes, keeps plans alive and releases the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "../floats.hpp"
#include "../plan/plan.hpp"
#include "../plan/search.hpp"
#include "cells.hpp"
#include "few.hpp"
#include "glance.hpp"
#include "vectors.hpp"

using namespace pybind11::literals;
using namespace pyqmap;

namespace {

using KeyArray = py::array_t<std::uint64_t, py::array::c_style>;

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<T, py::array::c_style>>(array);
}

// The model comes as it would from a file, so it passes the loader's own reader and checks.
std::unique_ptr<OwnedPlan> make_plan(const std::string& manifest, const py::dict& arrays) {
  const DefaultEnvironment environment;
  const model::Model model = model::read(manifest, [&](const std::string& name) {
    const py::object found = arrays[name.c_str()];
    require(py::isinstance<py::array>(found), "a model's array is of another type");
    const auto array = py::reinterpret_borrow<py::array>(found);
    const char* dtype = holds<std::uint8_t>(array)   ? "U8"
                        : holds<std::int32_t>(array) ? "I32"
                        : holds<float>(array)        ? "F32"
                        : holds<double>(array)       ? "F64"
                                                     : "";
    return model::Array{dtype,
                        {array.shape(), array.shape() + array.ndim()},
                        static_cast<const char*>(array.data())};
  });
  py::gil_scoped_release release;
  return std::make_unique<OwnedPlan>(model);
}

template <auto kMethod, bool kAllLevels = false>
void run_chunk(const Engine& engine, const DoubleArray& inputs, const KeyArray& keys,
               bool data_side, DoubleArray& out) {
  const Plan& plan = engine.plan;
  require(inputs.ndim() == 2 && inputs.shape(0) == plan.n_controls + plan.n_stages,
          "inputs must have a row for each input");
  const Index size = inputs.shape(1);
  require(size <= INT32_MAX, "too many events for one chunk");
  require(keys.ndim() == 2 && keys.shape(1) == size, "keys must have a column for each event");
  require(out.size() == plan.n_stages * size * (kAllLevels ? plan.n_levels : 1),
          "out has the wrong size");
  const Events events{size, inputs.data(), keys.shape(0), keys.data()};
  double* results = out.mutable_data();
  py::gil_scoped_release release;
  const DefaultArithmetic arithmetic;
  (engine.*kMethod)(events, data_side, results);
}

void match(const Kernels& kernels, const DoubleArray& y, const DoubleArray& q_sim,
           const DoubleArray& q_data, bool nearest, DoubleArray& out) {
  require(q_sim.ndim() == 2 && q_sim.shape(0) == y.size() && q_sim.shape(1) > 0 &&
              q_data.size() == q_sim.size() && out.size() == y.size(),
          "the arrays of match disagree in size");
  const Index size = q_sim.shape(0), n_levels = q_sim.shape(1);
  double* results = out.mutable_data();
  py::gil_scoped_release release;
  const std::vector<Node> nodes = search_nodes(n_levels);
  const SearchTree tree{length(nodes) / 2, nodes.data(), nullptr};
  const DefaultArithmetic arithmetic;
  kernels.match(tree, size, y.data(), q_sim.data(), q_data.data(), nearest, results);
}

struct EventMapper {
  const Engine& engine;
  py::object owner;
};

// Takes a tuple of values and a tuple of keys. It is too short to release the GIL, or to go
// through pybind11's dispatch.
PyObject* map_event(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) try {
  const Engine& engine = static_cast<EventMapper*>(PyCapsule_GetPointer(capsule, nullptr))->engine;
  const Index n_targets = engine.plan.n_stages, n_inputs = engine.plan.n_controls + n_targets;
  if (count != 2 || !PyTuple_Check(arguments[0]) || !PyTuple_Check(arguments[1]) ||
      PyTuple_GET_SIZE(arguments[0]) != n_inputs)
    return PyErr_Format(PyExc_ValueError, "one value is needed for each input");
  const DefaultArithmetic arithmetic;
  double inputs[kMaxInputs], out[kMaxInputs];
  for (Index input = 0; input < n_inputs; ++input) {
    PyObject* value = PyTuple_GET_ITEM(arguments[0], input);
    inputs[input] = PyFloat_CheckExact(value) ? PyFloat_AS_DOUBLE(value) : PyFloat_AsDouble(value);
    if (inputs[input] == -1 && PyErr_Occurred()) return nullptr;
  }
  std::vector<std::uint64_t> keys(static_cast<std::size_t>(PyTuple_GET_SIZE(arguments[1])));
  for (Index key = 0; key < length(keys); ++key)
    keys[key] = PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(arguments[1], key));
  if (!keys.empty() && PyErr_Occurred()) return nullptr;
  engine.kernels.map_singly(&engine.plan, 1, inputs, length(keys), keys.data(), 0, out);
  if (n_targets == 1) return PyFloat_FromDouble(out[0]);
  py::tuple results(n_targets);
  for (Index target = 0; target < n_targets; ++target)
    PyTuple_SET_ITEM(results.ptr(), target, py::float_(out[target]).release().ptr());
  PyObject_GC_UnTrack(results.ptr());  // numbers form no cycle, so the collector need not look
  return results.release().ptr();
} catch (const std::exception&) {
  return PyErr_NoMemory();
}

py::object event_mapper(const py::object& engine) {
  static PyMethodDef method{"map_event",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(map_event)),
                            METH_FASTCALL, nullptr};
  const py::capsule mapper(new EventMapper{engine.cast<const Engine&>(), engine},
                           [](void* pointer) { delete static_cast<EventMapper*>(pointer); });
  PyObject* function = PyCFunction_New(&method, mapper.ptr());
  if (!function) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

// What users' jitted code calls.
void map_from_numba(const Engine* engine, Index size, const double* inputs, Index n_keys,
                    const std::uint64_t* keys, Index nearest, double* out) {
  const DefaultArithmetic arithmetic;
  engine->kernels.map_singly(&engine->plan, size, inputs, n_keys, keys, nearest, out);
}

py::tuple addresses(const Engine& engine) {
  return py::make_tuple(reinterpret_cast<std::uintptr_t>(&engine),
                        reinterpret_cast<std::uintptr_t>(&map_from_numba));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("FORMAT") = kFormat;

  py::class_<Kernels>(module, "Kernels")
      .def_readonly("name", &Kernels::name)
      .def("match", match, "y"_a.noconvert(), "q_sim"_a.noconvert(), "q_data"_a.noconvert(),
           "nearest"_a, "out"_a.noconvert());
  module.def("supported_kernels", [] {
    py::list found;
    for (int index = 0; const Kernels* next = supported_kernels(index); ++index)
      found.append(py::cast(next, py::return_value_policy::reference));
    return found;
  });

  module.def("add_to_cells", add_to_cells, "axes"_a, "lengths"_a, "by_row"_a,
             "by_cell"_a.noconvert());
  module.def("add_from_cells", add_from_cells, "axes"_a, "lengths"_a, "by_cell"_a,
             "by_row"_a.noconvert());
  module.def("bins_of", bins_of, "thresholds"_a, "values"_a);

  py::class_<Glance>(module, "Glance")
      .def(py::init<const py::list&>())
      .def("seems_covered", &Glance::seems_covered);

  py::class_<OwnedPlan>(module, "Plan").def(py::init(&make_plan), "manifest"_a, "arrays"_a);

  py::class_<Engine> engine(module, "Engine");
  const auto make_engine = [](const OwnedPlan& plan, const Kernels& kernels) {
    return Engine{plan.get(), kernels};
  };
  engine.def(py::init(make_engine), "plan"_a, "kernels"_a, py::keep_alive<1, 2>())
      .def_property_readonly("chunk_length", [](const Engine& of) { return of.plan.chunk_length; })
      .def("map_events", map_vectors)
      .def("map_few", map_few)
      .def("event_mapper", event_mapper)
      .def("addresses", addresses);
  const auto def_chunk = [&](const char* name, auto function) {
    engine.def(name, function, "inputs"_a.noconvert(), "keys"_a.noconvert(), "data_side"_a,
               "out"_a.noconvert());
  };
  def_chunk("cdf", run_chunk<&Engine::cdf>);
  def_chunk("quantiles", run_chunk<&Engine::quantiles, true>);
}
