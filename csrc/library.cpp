// The C interface, which is all that the library exports. No exception leaves it.
#include <pyqmap/pyqmap.h>

#include <atomic>
#include <cstdio>
#include <limits>
#include <memory>

#include "columns.hpp"
#include "coverage.hpp"
#include "floats.hpp"
#include "load/container.hpp"
#include "load/invalid.hpp"
#include "plan/plan.hpp"

using namespace pyqmap;

// A file with replicas or variations, and the maps of those that have been asked for.
struct pyqmap_file {
  pyqmap_file(std::string of_content, const std::string& source)
      : content(std::move(of_content)),
        saved(content, source),
        laid_out(saved.members().records.size()) {}
  ~pyqmap_file();

  const std::string content;
  const SavedMap saved;
  std::vector<std::atomic<pyqmap_map*>> laid_out;  // null until a member's first use
};

struct pyqmap_map {
  // A replica or a variation belongs to the map that was loaded.
  explicit pyqmap_map(const model::Model& model, const pyqmap_map* belongs_to = nullptr)
      : inputs(model.inputs),
        labels(model.labels),
        plan(model),
        engine{plan.get(), *supported_kernels(0)},
        loaded(belongs_to ? *belongs_to : *this) {
    for (std::size_t input = 0; input < inputs.size(); ++input)
      covered.emplace_back(model.covered[input], model.circles[input]);
    for (const model::Stage& stage : model.stages)
      if (!stage.atoms.empty() || stage.step || (stage.frame && stage.frame->step))
        wants_key = !model.has_continuous_control;
  }

  const std::vector<std::string> inputs;
  const std::vector<std::vector<std::string>> labels;  // for each control
  std::vector<Intervals> covered;                      // for each input
  const OwnedPlan plan;
  const Engine engine;
  const pyqmap_map& loaded;
  std::unique_ptr<pyqmap_file> file;  // null unless it has members
  bool wants_key = false;
  mutable std::atomic<bool> has_asked_for_key{false};
};

pyqmap_file::~pyqmap_file() {
  for (const std::atomic<pyqmap_map*>& member : laid_out) delete member.load();
}

namespace {

// Larger sizes are mistakes, such as a negative number that was converted to size_t.
constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 40;  // of a column or a buffer
constexpr std::uint64_t kMaxKeySize = 1 << 16;

thread_local char last_error[4608];  // room for the longest path, and a reason

pyqmap_status fail(pyqmap_status status, const char* subject, const char* reason = "") {
  std::snprintf(last_error, sizeof last_error, "%s%s", subject, reason);
  return status;
}

template <class Work>
pyqmap_status guarded(const char* subject, Work work) {
  const DefaultArithmetic arithmetic;
  try {
    work();
    return PYQMAP_OK;
  } catch (const Failure& failure) {
    return fail(failure.status, failure.what());
  } catch (const std::bad_alloc&) {
    return fail(PYQMAP_NO_MEMORY, subject, " needs more memory than there is");
  }
}

void need(const void* pointer, const char* name) {
  if (!pointer) throw Failure(PYQMAP_BAD_ARGUMENT, std::string(name) + " is a null pointer");
}

[[noreturn]] void refuse_size(std::size_t size, std::uint64_t most, const char* name) {
  const std::string given = std::to_string(static_cast<std::ptrdiff_t>(size));
  throw Failure(PYQMAP_BAD_ARGUMENT, std::string(name) + " is " + given +
                                         "; use a number from 0 to " + std::to_string(most));
}

void need_size(std::size_t size, std::uint64_t most, const char* name) {
  if (size > most) refuse_size(size, most, name);
}

template <class T>
void need_columns(T* const* columns, std::size_t count, const char* name) {
  if (count > 0) need(columns, name);
  for (std::size_t index = 0; index < count; ++index)
    if (!columns[index]) need(nullptr, (name + ('[' + std::to_string(index) + ']')).c_str());
}

// Warns once for each file, as Python does, since the results would not show that they are poor.
void warn_of_missing_key(const pyqmap_map& map, std::size_t key_size) {
  std::atomic<bool>& has_asked = map.loaded.has_asked_for_key;
  if (key_size == 0 && map.wants_key && !has_asked && !has_asked.exchange(true))
    std::fputs(
        "pyqmap: warning: this map draws random numbers and has no continuous control, so events "
        "with equal values all get the same draw; pass a key, such as the run and event numbers\n",
        stderr);
}

template <class T>
void map_arrays(const Engine& engine, std::size_t n, const T* const* inputs, T* const* results,
                const std::int64_t* const* key, std::size_t key_size) {
  const std::size_t n_targets = engine.plan.n_stages, n_inputs = engine.plan.n_controls + n_targets;
  need_columns(inputs, n_inputs, "inputs");
  need_columns(results, n_targets, "results");
  need_columns(key, key_size, "key");
  EventColumns columns;
  columns.size = static_cast<Index>(n);
  for (std::size_t input = 0; input < n_inputs; ++input)
    columns.inputs[input] = InputColumn<double>(inputs[input]);
  columns.keys.resize(key_size);
  for (std::size_t index = 0; index < key_size; ++index)
    columns.keys[index] = InputColumn<std::uint64_t>(key[index]);
  ResultColumn outputs[kMaxInputs];
  for (std::size_t target = 0; target < n_targets; ++target)
    outputs[target] = ResultColumn(results[target]);
  map_columns(engine, columns, outputs, false);
}

template <class T>
pyqmap_status map_events(const pyqmap_map* map, std::size_t n, const T* const* inputs,
                         T* const* results, const std::int64_t* const* key, std::size_t key_size) {
  return guarded("map_events", [&] {
    need(map, "map");
    need_size(n, kMaxSize, "n");
    need_size(key_size, kMaxKeySize, "key_size");
    if (n == 0) return;  // an empty vector's data may be null
    warn_of_missing_key(*map, key_size);
    map_arrays(map->engine, n, inputs, results, key, key_size);
  });
}

double code_of(const pyqmap_map& map, const std::string& control, const std::string& label) {
  const std::size_t place =
      std::find(map.inputs.begin(), map.inputs.end(), control) - map.inputs.begin();
  if (place >= map.labels.size() || map.labels[place].empty())
    throw Failure(PYQMAP_BAD_ARGUMENT, "the map has no category named '" + control + "'");
  const std::vector<std::string>& labels = map.labels[place];
  const auto found = std::lower_bound(labels.begin(), labels.end(), label);
  if (found == labels.end() || *found != label)
    throw Failure(PYQMAP_BAD_ARGUMENT, "the map has no correction where '" + control + "' is '" +
                                           label + "'; `pyqmap info` lists its labels");
  return static_cast<double>(found - labels.begin());
}

pyqmap_map* new_map(std::string content, const char* source) {
  const DefaultEnvironment environment;
  auto file = std::make_unique<pyqmap_file>(std::move(content), source);
  auto map = std::make_unique<pyqmap_map>(file->saved.model());
  if (!file->laid_out.empty()) map->file = std::move(file);
  return map.release();
}

// Threads may each lay a member out, but all use the first. So no lock can be held at a fork.
const pyqmap_map* member_of(const pyqmap_map& map, std::size_t index) {
  std::atomic<pyqmap_map*>& kept = map.file->laid_out[index];
  pyqmap_map* first = kept;
  if (first) return first;
  const DefaultEnvironment environment;
  auto own = std::make_unique<pyqmap_map>(map.file->saved.member(static_cast<Index>(index)), &map);
  return kept.compare_exchange_strong(first, own.get()) ? own.release() : first;
}

[[noreturn]] void refuse_replica(const pyqmap_map& map, std::size_t index) {
  const std::size_t count = pyqmap_n_replicas(&map);
  const std::string given = std::to_string(static_cast<std::ptrdiff_t>(index));
  const std::string remedy = count ? "its replicas are 0 to " + std::to_string(count - 1)
                                   : "it has none, so fit it with `replicas`";
  throw Failure(PYQMAP_BAD_ARGUMENT, "the map has no replica " + given + "; " + remedy);
}

[[noreturn]] void refuse_variation(const pyqmap_map& map, const char* name) {
  std::string names;
  for (std::size_t index = 0; index < pyqmap_n_variations(&map); ++index)
    names += std::string(index ? ", " : "") + pyqmap_variation_name(&map, index);
  throw Failure(PYQMAP_BAD_ARGUMENT, "the map has no variation " + in_quotes(name) + "; it has " +
                                         (names.empty() ? "none" : names));
}

}  // namespace

const char* pyqmap_last_error() { return last_error; }

pyqmap_status pyqmap_load(const char* path, pyqmap_map** map) {
  return guarded(path, [&] {
    need(map, "map");
    *map = nullptr;
    need(path, "path");
    *map = new_map(read_file(path), path);
  });
}

pyqmap_status pyqmap_from_bytes(const void* data, size_t size, pyqmap_map** map) {
  constexpr const char* kSource = "the map in memory";
  return guarded(kSource, [&] {
    need(map, "map");
    *map = nullptr;
    need_size(size, kMaxSize, "size");
    if (size > 0) need(data, "data");
    *map = new_map(copy_file({static_cast<const char*>(data), size}, kSource), kSource);
  });
}

void pyqmap_free(pyqmap_map* map) {
  if (map && &map->loaded == map) delete map;  // a member goes with the map that it belongs to
}

size_t pyqmap_n_inputs(const pyqmap_map* map) { return map ? map->inputs.size() : 0; }

size_t pyqmap_n_targets(const pyqmap_map* map) { return map ? map->engine.plan.n_stages : 0; }

const char* pyqmap_input(const pyqmap_map* map, size_t index, size_t* length) {
  if (index >= pyqmap_n_inputs(map)) return nullptr;
  if (length) *length = map->inputs[index].size();
  return map->inputs[index].c_str();
}

const char* pyqmap_target(const pyqmap_map* map, size_t index, size_t* length) {
  if (index >= pyqmap_n_targets(map)) return nullptr;
  return pyqmap_input(map, map->engine.plan.n_controls + index, length);
}

size_t pyqmap_n_replicas(const pyqmap_map* map) {
  return map && map->file ? map->file->saved.members().n_replicas : 0;
}

size_t pyqmap_n_variations(const pyqmap_map* map) {
  return map && map->file ? map->file->saved.members().variations.size() : 0;
}

const char* pyqmap_variation_name(const pyqmap_map* map, size_t index) {
  if (index >= pyqmap_n_variations(map)) return nullptr;
  return map->file->saved.members().variations[index].c_str();
}

pyqmap_status pyqmap_replica(const pyqmap_map* map, size_t index, const pyqmap_map** replica) {
  return guarded("replica", [&] {
    need(replica, "replica");
    *replica = nullptr;
    need(map, "map");
    if (index >= pyqmap_n_replicas(map)) refuse_replica(*map, index);
    *replica = member_of(*map, index);
  });
}

pyqmap_status pyqmap_variation(const pyqmap_map* map, const char* name,
                               const pyqmap_map** variation) {
  return guarded("variation", [&] {
    need(variation, "variation");
    *variation = nullptr;
    need(map, "map");
    need(name, "name");
    const std::size_t count = pyqmap_n_variations(map);
    std::size_t index = 0;
    while (index < count && std::strcmp(pyqmap_variation_name(map, index), name) != 0) ++index;
    if (index == count) refuse_variation(*map, name);
    *variation = member_of(*map, pyqmap_n_replicas(map) + index);
  });
}

pyqmap_status pyqmap_code(const pyqmap_map* map, const char* control, const char* label,
                          double* code) {
  return guarded("code", [&] {
    need(code, "code");
    *code = std::numeric_limits<double>::quiet_NaN();
    need(map, "map");
    need(control, "control");
    need(label, "label");
    *code = code_of(*map, control, label);
  });
}

pyqmap_status pyqmap_covers(const pyqmap_map* map, const double* values, int* covered) {
  return guarded("covers", [&] {
    need(covered, "covered");
    *covered = 0;
    need(map, "map");
    need(values, "values");
    for (std::size_t input = 0; input < map->covered.size(); ++input)
      if (!map->covered[input].hold(values[input])) return;
    *covered = 1;
  });
}

pyqmap_status pyqmap_map_event(const pyqmap_map* map, const double* values, double* results,
                               const int64_t* key, size_t key_size) {
  return guarded("map_event", [&] {
    need(map, "map");
    need(values, "values");
    need(results, "results");
    need_size(key_size, kMaxKeySize, "key_size");
    if (key_size > 0) need(key, "key");
    warn_of_missing_key(*map, key_size);
    const Engine& engine = map->engine;
    double corrected[kMaxInputs];  // `results` may overlap `values`, which a chain reads again
    engine.kernels.map_singly(&engine.plan, 1, values, static_cast<Index>(key_size),
                              reinterpret_cast<const std::uint64_t*>(key), false, corrected);
    std::copy_n(corrected, engine.plan.n_stages, results);
  });
}

pyqmap_status pyqmap_map_events(const pyqmap_map* map, size_t n, const double* const* inputs,
                                double* const* results, const int64_t* const* key,
                                size_t key_size) {
  return map_events(map, n, inputs, results, key, key_size);
}

pyqmap_status pyqmap_map_events_float(const pyqmap_map* map, size_t n, const float* const* inputs,
                                      float* const* results, const int64_t* const* key,
                                      size_t key_size) {
  return map_events(map, n, inputs, results, key, key_size);
}
