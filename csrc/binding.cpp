// The Python face of the core: it checks sizes, finds memory and releases the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <vector>

#include "pyqmap.hpp"

namespace py = pybind11;
using namespace py::literals;
using namespace pyqmap;

namespace {

using Doubles = py::array_t<double, py::array::c_style>;
using Words = py::array_t<std::uint64_t, py::array::c_style>;

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// Python owns the plan, and keeps it alive during every call.
const Plan& plan_at(std::uintptr_t address) { return *reinterpret_cast<const Plan*>(address); }

Events checked_events(const Plan& plan, const Doubles& inputs, const Words& keys,
                      const Doubles& out, Index results_per_stage) {
  require(inputs.ndim() == 2 && inputs.shape(0) == plan.n_controls + plan.n_stages,
          "inputs must have a row for each input");
  const Index size = inputs.shape(1);
  require(size <= INT32_MAX, "too many events for one chunk");
  require(keys.ndim() == 2 && keys.shape(1) == size, "keys must have a column for each event");
  require(out.size() == plan.n_stages * size * results_per_stage, "out has the wrong size");
  return {size, inputs.data(), keys.shape(0), keys.data()};
}

// A method that runs one of the kernels that need a workspace.
template <auto kKernel, bool kAllLevels = false>
void run_batch(const Kernels& kernels, std::uintptr_t address, const Doubles& inputs,
               const Words& keys, bool flag, Doubles& out) {
  const Plan& plan = plan_at(address);
  const Events events = checked_events(plan, inputs, keys, out, kAllLevels ? plan.n_levels : 1);
  double* results = out.mutable_data();
  py::gil_scoped_release release;
  const std::unique_ptr<char[]> workspace(new char[kernels.workspace_bytes(plan, events.size)]);
  (kernels.*kKernel)(plan, events, flag, workspace.get(), results);
}

void map_singly(const Kernels& kernels, std::uintptr_t address, const Doubles& inputs,
                const Words& keys, bool nearest, Doubles& out) {
  const Plan& plan = plan_at(address);
  const Events events = checked_events(plan, inputs, keys, out, 1);
  double* results = out.mutable_data();
  py::gil_scoped_release release;
  kernels.map_singly(&plan, events.size, events.inputs, events.n_keys, events.keys, nearest,
                     results);
}

void match(const Kernels& kernels, const Doubles& y, const Doubles& q_sim, const Doubles& q_data,
           bool nearest, Doubles& out) {
  require(q_sim.ndim() == 2 && q_sim.shape(0) == y.size() && q_sim.shape(1) > 0 &&
              q_data.size() == q_sim.size() && out.size() == y.size(),
          "the arrays of match disagree in size");
  const Index size = q_sim.shape(0), n_levels = q_sim.shape(1);
  double* results = out.mutable_data();
  py::gil_scoped_release release;
  kernels.match(size, n_levels, y.data(), q_sim.data(), q_data.data(), nearest, results);
}

struct EventMapper {
  decltype(Kernels::map_singly) kernel;
  const Plan* plan;
};

// Takes a tuple of values and a tuple of words. It is too short to release the GIL, or to go
// through pybind11's dispatch.
PyObject* map_event(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) try {
  const auto [kernel, plan] = *static_cast<EventMapper*>(PyCapsule_GetPointer(capsule, nullptr));
  const Index n_inputs = plan->n_controls + plan->n_stages;
  if (count != 2 || !PyTuple_Check(arguments[0]) || !PyTuple_Check(arguments[1]) ||
      PyTuple_GET_SIZE(arguments[0]) != n_inputs)
    return PyErr_Format(PyExc_ValueError, "one value is needed for each input");
  double inputs[kMaxInputs], out[kMaxInputs];
  for (Index input = 0; input < n_inputs; ++input) {
    inputs[input] = PyFloat_AsDouble(PyTuple_GET_ITEM(arguments[0], input));
    if (inputs[input] == -1 && PyErr_Occurred()) return nullptr;
  }
  std::vector<std::uint64_t> keys(static_cast<std::size_t>(PyTuple_GET_SIZE(arguments[1])));
  const auto n_keys = static_cast<Index>(keys.size());
  for (Index part = 0; part < n_keys; ++part)
    keys.data()[part] = PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(arguments[1], part));
  if (n_keys && PyErr_Occurred()) return nullptr;
  kernel(plan, 1, inputs, n_keys, keys.data(), 0, out);
  if (plan->n_stages == 1) return PyFloat_FromDouble(out[0]);
  py::tuple results(plan->n_stages);
  for (Index stage = 0; stage < plan->n_stages; ++stage)
    results[static_cast<std::size_t>(stage)] = out[stage];
  return results.release().ptr();
} catch (const std::exception&) {
  return PyErr_NoMemory();
}

py::object event_mapper(const Kernels& kernels, std::uintptr_t address, Index n_inputs,
                        Index n_targets) {
  const Plan* plan = &plan_at(address);
  require(n_targets == plan->n_stages && n_inputs == plan->n_controls + n_targets,
          "the numbers of inputs and targets are not the plan's");
  static PyMethodDef method{"map_event",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(map_event)),
                            METH_FASTCALL, nullptr};
  const py::capsule mapper(new EventMapper{kernels.map_singly, plan},
                           [](void* pointer) { delete static_cast<EventMapper*>(pointer); });
  PyObject* function = PyCFunction_New(&method, mapper.ptr());
  if (!function) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::class_<Kernels> kernels(module, "Kernels");
  const auto def_batch = [&](const char* name, auto function, const char* flag) {
    kernels.def(name, function, "plan"_a, "inputs"_a.noconvert(), "keys"_a.noconvert(),
                py::arg(flag), "out"_a.noconvert());
  };
  def_batch("map_events", run_batch<&Kernels::map_events>, "nearest");
  def_batch("map_singly", map_singly, "nearest");
  def_batch("cdf", run_batch<&Kernels::cdf>, "data_side");
  def_batch("quantiles", run_batch<&Kernels::quantiles, true>, "data_side");
  kernels.def_readonly("name", &Kernels::name)
      .def("match", match, "y"_a.noconvert(), "q_sim"_a.noconvert(), "q_data"_a.noconvert(),
           "nearest"_a, "out"_a.noconvert())
      .def("event_mapper", event_mapper, "plan"_a, "n_inputs"_a, "n_targets"_a)
      .def("event_address",
           [](const Kernels& self) { return reinterpret_cast<std::uintptr_t>(self.map_singly); });

  module.def("supported_kernels", [] {
    py::list found;
    for (int index = 0; const Kernels* next = supported_kernels(index); ++index)
      found.append(py::cast(next, py::return_value_policy::reference));
    return found;
  });

  // Python compares these with its own structs, so that a stale build cannot misread a plan.
  module.attr("STRUCT_BYTES") = py::dict(
      "Grid"_a = sizeof(Grid), "Column"_a = sizeof(Column), "Sliced"_a = sizeof(Sliced),
      "Lanes"_a = sizeof(Lanes), "Grove"_a = sizeof(Grove), "Part"_a = sizeof(Part),
      "Trunk"_a = sizeof(Trunk), "Job"_a = sizeof(Job), "Term"_a = sizeof(Term),
      "Sum"_a = sizeof(Sum), "Stage"_a = sizeof(Stage),
      "Plan"_a = sizeof(Plan));
}
