// The working memory of one call of `map_columns`, which its maps use one after another.
#pragma once

#include <algorithm>
#include <vector>

#include "engine.hpp"

namespace pyqmap {

// One of the maps of a call, which all take the same inputs on the same instruction set.
struct MapOfCall {
  const Engine* engine;
  const bool* same_simulation;  // for each stage, whether its simulated side is the first map's
};

class CallRoom {
 public:
  static constexpr Index kLine = 8;  // doubles in a cache line

  // For chunks of up to `longest` events.
  CallRoom(const MapOfCall* maps, Index n_maps, Index longest, bool nearest) {
    const Plan& plan = maps[0].engine->plan;
    std::size_t workspace_bytes = 0;
    for (Index map = 0; map < n_maps; ++map)
      workspace_bytes = std::max(workspace_bytes, maps[map].engine->map_workspace_bytes(longest));
    // The stages that get a `Placement`. Only linear interpolation without atoms can read one.
    std::vector<Index> shared;
    for (Index stage = 0; stage < plan.n_stages && !nearest; ++stage) {
      const auto has_it = [=](const MapOfCall& map) { return map.same_simulation[stage]; };
      if (plan.stages[stage].n_atoms == 0 && std::any_of(maps + 1, maps + n_maps, has_it))
        shared.push_back(stage);
    }

    // All arrays are in one block. With several, malloc would return some to the system after each
    // call, and the next call would pay for their pages again.
    const Index padded = (longest / kMaxGroup + 1) * kMaxGroup,
                n_inputs = plan.n_controls + plan.n_stages;
    const Index n_placed = 4 * padded * static_cast<Index>(shared.size());
    const Index n_values = n_placed + (n_inputs + plan.n_stages) * longest;
    block_.reset(new double[kLine + n_values + workspace_bytes / sizeof(double)]);
    const auto address = reinterpret_cast<std::uintptr_t>(block_.get()) / sizeof(double);
    double* next = block_.get() + (0 - address) % kLine;
    workspace = next + n_values;
    inputs = next + n_placed;
    corrected = inputs + n_inputs * longest;
    if (!shared.empty()) placements_.resize(plan.n_stages);
    for (const Index stage : shared) {
      placements_[stage] = {next, next + padded, next + 2 * padded,
                            reinterpret_cast<std::int16_t*>(next + 3 * padded), false};
      next += 4 * padded;
    }
  }

  // The placements that the first map fills, or null if no other map would read any.
  const Placement* to_fill() const { return placements_.empty() ? nullptr : placements_.data(); }

  // The placements that another map reads. They are valid until the next call of this.
  const Placement* to_read(const MapOfCall& map) {
    read_.assign(placements_.size(), {});
    for (std::size_t stage = 0; stage < read_.size(); ++stage)
      if (map.same_simulation[stage] && placements_[stage].lower) {
        read_[stage] = placements_[stage];
        read_[stage].is_known = true;
      }
    return read_.data();
  }

  double *inputs, *corrected;
  void* workspace;

 private:
  std::unique_ptr<double[]> block_;
  std::vector<Placement> placements_, read_;
};

}  // namespace pyqmap
