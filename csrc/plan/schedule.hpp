// Decide when each part of a stage is evaluated, and which slot holds its value.
//
// A side has a sum at each *position*. A part that appears at one level or tail alone is evaluated
// there, and so only for the events whose search passes it. Any other is evaluated with the
// location, for every event, and keeps its slot.
#pragma once

#include "arena.hpp"

namespace pyqmap {

struct Schedule {
  std::vector<Sum> sim, data;  // for each position
  Index n_slots;
};

Schedule schedule(Arena& arena, const model::Stage& stage, const Part* parts, Index n_controls);

}  // namespace pyqmap
