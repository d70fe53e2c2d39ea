// pyqmap's C++17 interface: load a saved map, and correct simulated events with it.
//
//     const auto map = pyqmap::Map::load("photons.qmap");
//     const auto results = map.map_event({pt, eta, r9}, {run, lumi, event, index});
//
// Everything here is inline, over the C interface. So a program need not share the library's
// compiler or standard library. See docs/cpp.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "pyqmap.h"

namespace pyqmap {

// Its message names the cause and, where one was being read, the file.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

// A vector, or numbers of mixed types in braces. A list of integers refuses floating-point ones.
template <class T>
struct Numbers {
  template <class From>
  using IfAllowed = std::enable_if_t<
      std::is_convertible_v<From, T> && (std::is_floating_point_v<T> || std::is_integral_v<From>),
      int>;

  struct Number {
    template <class From, IfAllowed<From> = 0>
    Number(From from) : value(static_cast<T>(from)) {}
    T value;
  };

  Numbers() = default;
  template <class From, IfAllowed<From> = 0>
  Numbers(const std::vector<From>& given) : all(given.begin(), given.end()) {}
  Numbers(std::initializer_list<Number> given) {
    all.reserve(given.size());
    for (const Number number : given) all.push_back(number.value);
  }

  std::vector<T> all;
};

}  // namespace detail

// A correction from simulation to data. It is immutable, cheap to copy and safe to share between
// threads, and it starts none. Results have the bits that Python gives.
class Map {
 public:
  // Read a file that Python's QuantileMap.save or `pyqmap fit` wrote.
  static Map load(const std::string& path) {
    pyqmap_map* map = nullptr;
    check(pyqmap_load(path.c_str(), &map));
    return Map(map);
  }

  // The same from a file's content, which need not outlive the call.
  static Map from_bytes(const void* data, std::size_t size) {
    pyqmap_map* map = nullptr;
    check(pyqmap_from_bytes(data, size, &map));
    return Map(map);
  }

  // A move copies too, so that no Map is ever empty.
  Map(const Map&) = default;
  Map& operator=(const Map&) = default;

  // The names of the controls, then of the targets.
  const std::vector<std::string>& inputs() const { return state_->inputs; }
  const std::vector<std::string>& targets() const { return state_->targets; }

  // The replicas give the statistical uncertainty, and the variations the systematic ones. Each is
  // a Map with the same inputs, codes and draws, and may outlive this one. The first call for each
  // lays it out, and later ones only look it up.
  std::size_t n_replicas() const { return pyqmap_n_replicas(map_); }

  Map replica(std::size_t index) const {
    const pyqmap_map* found = nullptr;
    check(pyqmap_replica(map_, index, &found));
    return Map(state_, found);
  }

  // Their names. A replica or a variation has none of its own.
  const std::vector<std::string>& variations() const {
    return map_ == state_->map.get() ? state_->variations : state_->no_names;
  }

  Map variation(const std::string& name) const {
    if (name.find('\0') != std::string::npos) throw Error("variation got a name with a zero byte");
    const pyqmap_map* found = nullptr;
    check(pyqmap_variation(map_, name.c_str(), &found));
    return Map(state_, found);
  }

  // The number that stands for a category's label among an event's values. A label that the map
  // lacks throws. A number that is no code of the category gives NaN results.
  double code(const std::string& control, const std::string& label) const {
    if ((control + label).find('\0') != std::string::npos)
      throw Error("code got a name or a label with a zero byte");
    double found = 0;
    check(pyqmap_code(map_, control.c_str(), label.c_str(), &found));
    return found;
  }

  // Whether both training samples had events like this one, which has a value for each input. The
  // map corrects other events too, but by extrapolation.
  bool covers(const double* values) const {
    int covered = 0;
    check(pyqmap_covers(map_, values, &covered));
    return covered != 0;
  }

  // The same from a vector or braces, with the number of values checked.
  bool covers(const detail::Numbers<double>& values) const {
    check_count("covers", values.all.size());
    return covers(values.all.data());
  }

  // Without this, the braces in covers({0}) would be taken for a null pointer.
  bool covers(std::initializer_list<detail::Numbers<double>::Number> values) const {
    return covers(detail::Numbers<double>(values));
  }

  // One event, without allocating: values[input] to results[target]. The `key_size` integers at
  // `key` identify the event, for the draws of atoms and steps. With none, its values do.
  void map_event(const double* values, double* results, const std::int64_t* key,
                 std::size_t key_size) const {
    check(pyqmap_map_event(map_, values, results, key, key_size));
  }

  // Without a key. Here and in map_events, a key that comes without its size throws.
  void map_event(const double* values, double* results, const std::int64_t* key = nullptr) const {
    refuse_key(key);
    map_event(values, results, nullptr, 0);
  }

  // The same from vectors or braces, with the number of values checked.
  std::vector<double> map_event(const detail::Numbers<double>& values,
                                const detail::Numbers<std::int64_t>& key = {}) const {
    check_count("map_event", values.all.size());
    std::vector<double> results(targets().size());
    map_event(values.all.data(), results.data(), key.all.data(), key.all.size());
    return results;
  }

  // Columns: inputs[input][event] to results[target][event], with key[part][event]. A result may
  // replace an input's column.
  void map_events(std::size_t n, const double* const* inputs, double* const* results,
                  const std::int64_t* const* key, std::size_t key_size) const {
    check(pyqmap_map_events(map_, n, inputs, results, key, key_size));
  }

  void map_events(std::size_t n, const double* const* inputs, double* const* results,
                  const std::int64_t* const* key = nullptr) const {
    refuse_key(key);
    map_events(n, inputs, results, nullptr, 0);
  }

  // The same, with results rounded as Python rounds a float32 column: inward at a bound.
  void map_events(std::size_t n, const float* const* inputs, float* const* results,
                  const std::int64_t* const* key, std::size_t key_size) const {
    check(pyqmap_map_events_float(map_, n, inputs, results, key, key_size));
  }

  void map_events(std::size_t n, const float* const* inputs, float* const* results,
                  const std::int64_t* const* key = nullptr) const {
    refuse_key(key);
    map_events(n, inputs, results, nullptr, 0);
  }

 private:
  // What a map that was loaded shares with its replicas and variations.
  struct State {
    std::unique_ptr<pyqmap_map, void (*)(pyqmap_map*)> map;
    std::vector<std::string> inputs, targets, variations, no_names;
  };

  explicit Map(pyqmap_map* map) : map_(map) {
    State state{{map, pyqmap_free}, {}, {}, {}, {}};
    std::size_t length = 0;
    while (const char* name = pyqmap_input(map, state.inputs.size(), &length))
      state.inputs.emplace_back(name, length);
    while (const char* name = pyqmap_target(map, state.targets.size(), &length))
      state.targets.emplace_back(name, length);
    while (const char* name = pyqmap_variation_name(map, state.variations.size()))
      state.variations.emplace_back(name);
    state_ = std::make_shared<const State>(std::move(state));
  }

  Map(std::shared_ptr<const State> state, const pyqmap_map* member)
      : state_(std::move(state)), map_(member) {}

  static void check(pyqmap_status status) {
    if (status != PYQMAP_OK) throw Error(pyqmap_last_error());
  }

  void check_count(const char* call, std::size_t n_values) const {
    if (n_values == inputs().size()) return;
    std::string message = call + (" got " + std::to_string(n_values)) + " values; give " +
                          std::to_string(inputs().size());
    const char* separator = ": ";
    for (const std::string& name : inputs()) {
      message += separator + name;
      separator = ", ";
    }
    throw Error(message);
  }

  static void refuse_key(const void* key) {
    if (key) throw Error("key is given without key_size; pass the number of its parts after it");
  }

  std::shared_ptr<const State> state_;
  const pyqmap_map* map_;  // the state's map, or one of its members
};

}  // namespace pyqmap
