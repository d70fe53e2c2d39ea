// Map columns of any numeric type. They are converted to float64 a chunk at a time, so the kernel
// finds them in cache, and memory does not grow with their length.
#pragma once

#include <cstring>
#include <vector>

#include "engine.hpp"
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

  // `store_results`, into the rows from `first` on.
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

// The columns of one call, in the order of the map's inputs and of its targets.
struct EventColumns {
  Index size;
  InputColumn<double> inputs[kMaxInputs];
  std::vector<InputColumn<std::uint64_t>> keys;
  ResultColumn results[kMaxInputs];
};

// A result may take the place of an input, since a chunk is read before it is written.
inline void map_columns(const Engine& engine, const EventColumns& columns, bool nearest) {
  constexpr Index kLine = 8;  // doubles in a cache line
  if (columns.size == 0) return;
  const Plan& plan = engine.plan;
  const Index n_inputs = plan.n_controls + plan.n_stages;
  const auto n_keys = static_cast<Index>(columns.keys.size());
  // The fewest chunks that will do, of nearly equal lengths. Their columns start at cache lines.
  const Index n_chunks = (columns.size - 1) / plan.chunk_length + 1;
  const Index longest = std::min(columns.size, ((columns.size - 1) / n_chunks / kLine + 1) * kLine);
  // One block holds all. Of two, malloc would hand one back to the system after each call.
  const Index n_values = (n_inputs + plan.n_stages) * longest;
  const std::unique_ptr<double[]> room(
      new double[kLine + n_values + engine.map_workspace_bytes(longest) / sizeof(double)]);
  const auto address = reinterpret_cast<std::uintptr_t>(room.get()) / sizeof(double);
  double* const inputs = room.get() + (0 - address) % kLine;
  double* const corrected = inputs + n_inputs * longest;
  std::vector<std::uint64_t> keys(n_keys * longest);
  for (Index first = 0; first < columns.size; first += longest) {
    const Index count = std::min(longest, columns.size - first);
    for (Index input = 0; input < n_inputs; ++input)
      columns.inputs[input].read(first, count, inputs + count * input);
    for (Index key = 0; key < n_keys; ++key)
      columns.keys[key].read(first, count, keys.data() + count * key);
    engine.map_events({count, inputs, n_keys, keys.data()}, nearest, inputs + n_values, corrected);
    for (Index stage = 0; stage < plan.n_stages; ++stage)
      columns.results[stage].store(plan, stage, first, count, inputs, corrected);
  }
}

}  // namespace pyqmap
