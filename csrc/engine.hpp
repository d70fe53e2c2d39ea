// A plan on one instruction set: what the C interface and Python's extension both call.
#pragma once

#include <memory>

#include "kernel/shortcuts.hpp"

namespace pyqmap {

// Each call takes one chunk, of about plan.chunk_length events or fewer. `Kernels` gives the
// layouts of `out`.
struct Engine {
  const Plan& plan;
  const Kernels& kernels;

  // `workspace` has room for `map_workspace_bytes`. If it `maps_singly`, it ignores `placements`.
  void map_events(const Events& events, bool nearest, const Placement* placements, void* workspace,
                  double* out) const {
    if (maps_singly(events.size))
      kernels.map_singly(&plan, events.size, events.inputs, events.n_keys, events.keys, nearest,
                         out);
    else
      kernels.map_events(plan, events, nearest, placements, workspace, out);
  }

  // For calls of up to `n_events`.
  std::size_t map_workspace_bytes(Index n_events) const {
    return maps_singly(n_events) ? 0 : kernels.workspace_bytes(plan, n_events);
  }

  void cdf(const Events& events, bool data_side, double* out) const {
    kernels.cdf(plan, events, data_side, workspace(events).get(), out);
  }

  void quantiles(const Events& events, bool data_side, double* out) const {
    kernels.quantiles(plan, events, data_side, workspace(events).get(), out);
  }

  bool maps_singly(Index n_events) const {
    constexpr Index kFewEvents = 4;
    const Index few_events = plan.has_many_trees ? kernels.few_events : kFewEvents;
    return n_events < few_events && uses(Shortcut::kSingleEvents);
  }

  std::unique_ptr<char[]> workspace(const Events& events) const {
    return std::unique_ptr<char[]>(new char[kernels.workspace_bytes(plan, events.size)]);
  }
};

}  // namespace pyqmap
