// Map columns of any numeric type. They are converted to float64 a chunk at a time, so the kernel
// finds them in cache, and memory does not grow with their length.
#pragma once

#include <cstring>
#include <vector>

#include "call_room.hpp"
#include "results.hpp"

namespace pyqmap {

// Numbers of some type, which are read as `To`. They need not be aligned.
template <class To>
class InputColumn {
 public:
  InputColumn() = default;

  // `stride` is in bytes.
  template <class From>
  explicit InputColumn(const From* values, Index stride = sizeof(From))
      : bytes_(reinterpret_cast<const char*>(values)), stride_(stride), convert_(convert<From>) {}

  void read(Index first, Index count, To* out) const {
    convert_(bytes_ + stride_ * first, stride_, count, out);
  }

 private:
  template <class From>
  static void convert(const char* bytes, Index stride, Index count, To* __restrict out) {
    const auto at = [bytes](Index offset) {
      From value;
      std::memcpy(&value, bytes + offset, sizeof value);
      return static_cast<To>(value);
    };
    constexpr Index kSize = sizeof(From);
    if (stride == kSize)  // the constant lets the compiler use vectors
      for (Index i = 0; i < count; ++i) out[i] = at(kSize * i);
    else
      for (Index i = 0; i < count; ++i) out[i] = at(stride * i);
  }

  const char* bytes_;
  Index stride_;
  void (*convert_)(const char*, Index, Index, To*);
};

// Where a target's results go.
class ResultColumn {
 public:
  ResultColumn() = default;
  explicit ResultColumn(float* values) : values_(values), is_float32_(true) {}
  explicit ResultColumn(double* values) : values_(values), is_float32_(false) {}

  // `store_results`, into the rows from `first` on. With frames, it overwrites a target in
  // `inputs`.
  void store(const Plan& plan, Index stage, Index first, Index count, double* inputs,
             const double* corrected) const {
    if (is_float32_)
      store_results(plan, stage, count, inputs, corrected, static_cast<float*>(values_) + first);
    else
      store_results(plan, stage, count, inputs, corrected, static_cast<double*>(values_) + first);
  }

 private:
  void* values_;
  bool is_float32_;
};

// The columns of one call. The inputs are in the map's order.
struct EventColumns {
  Index size;
  InputColumn<double> inputs[kMaxInputs];
  std::vector<InputColumn<std::uint64_t>> keys;
};

// `results` has a column for each stage of each map in turn. With one map, a result may take the
// place of an input, since a chunk is read before it is written.
inline void map_columns(const MapOfCall* maps, Index n_maps, const EventColumns& columns,
                        const ResultColumn* results, bool nearest) {
  if (columns.size == 0) return;
  const Engine& leader = *maps[0].engine;
  const Index n_controls = leader.plan.n_controls, n_stages = leader.plan.n_stages;
  const auto n_keys = static_cast<Index>(columns.keys.size());
  // The fewest chunks that will do, of nearly equal lengths. Their columns start at cache lines.
  const Index n_chunks = (columns.size - 1) / leader.plan.chunk_length + 1;
  const Index n_lines = (columns.size - 1) / n_chunks / CallRoom::kLine + 1;
  const Index longest = std::min(columns.size, CallRoom::kLine * n_lines);
  CallRoom room(maps, n_maps, longest, nearest);
  std::vector<std::uint64_t> keys(n_keys * longest);
  for (Index first = 0; first < columns.size; first += longest) {
    const Index count = std::min(longest, columns.size - first);
    const auto read_inputs = [&](Index from) {
      for (Index input = from; input < n_controls + n_stages; ++input)
        columns.inputs[input].read(first, count, room.inputs + count * input);
    };
    read_inputs(0);
    for (Index key = 0; key < n_keys; ++key)
      columns.keys[key].read(first, count, keys.data() + count * key);
    const Placement* placements = leader.maps_singly(count) ? nullptr : room.to_fill();
    for (Index map = 0; map < n_maps; ++map) {
      const Engine& engine = *maps[map].engine;
      if (map > 0 && maps[map - 1].engine->plan.has_frames) read_inputs(n_controls);  // see `store`
      if (map > 0 && placements) placements = room.to_read(maps[map]);
      engine.map_events({count, room.inputs, n_keys, keys.data()}, nearest, placements,
                        room.workspace, room.corrected);
      for (Index stage = 0; stage < n_stages; ++stage)
        results[n_stages * map + stage].store(engine.plan, stage, first, count, room.inputs,
                                              room.corrected);
    }
  }
}

inline void map_columns(const Engine& engine, const EventColumns& columns,
                        const ResultColumn* results, bool nearest) {
  const MapOfCall map{&engine, nullptr};
  map_columns(&map, 1, columns, results, nearest);
}

}  // namespace pyqmap
