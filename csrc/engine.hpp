// A plan on one instruction set: what the C interface and Python's extension both call.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <memory>

#include "kernel/shortcuts.hpp"

namespace pyqmap {

// Each call takes one chunk, of about plan.chunk_length events or fewer. `Kernels` gives the
// layouts of `out`.
struct Engine {
  const Plan& plan;
  const Kernels& kernels;

  void map_events(const Events& events, bool nearest, double* out) const {
    constexpr Index kFewEvents = 4;
    const Index few_events = plan.has_many_trees ? kernels.few_events : kFewEvents;
    if (events.size < few_events && uses(Shortcut::kSingleEvents))
      kernels.map_singly(&plan, events.size, events.inputs, events.n_keys, events.keys, nearest,
                         out);
    else
      kernels.map_events(plan, events, nearest, workspace(events).get(), out);
  }

  void cdf(const Events& events, bool data_side, double* out) const {
    kernels.cdf(plan, events, data_side, workspace(events).get(), out);
  }

  void quantiles(const Events& events, bool data_side, double* out) const {
    kernels.quantiles(plan, events, data_side, workspace(events).get(), out);
  }

  std::unique_ptr<char[]> workspace(const Events& events) const {
    return std::unique_ptr<char[]>(new char[kernels.workspace_bytes(plan, events.size)]);
  }
};

inline void store_result(const Stage&, double result, double& out) { out = result; }

// Rounds a result to a finite float32, as pyqmap/_engine/outputs.py does. If that takes it across a
// bound, it moves one float32 back inside, unless it is an atom.
inline void store_result(const Stage& stage, double result, float& out) {
  result = std::clamp<double>(result, -FLT_MAX, FLT_MAX);
  out = static_cast<float>(result);
  for (Index atom = 0; atom < stage.n_atoms; ++atom)
    if (result == stage.atoms[atom].value) return;
  if (out < stage.low && result >= stage.low) out = std::nextafter(out, HUGE_VALF);
  if (out > stage.high && result <= stage.high) out = std::nextafter(out, -HUGE_VALF);
}

}  // namespace pyqmap
