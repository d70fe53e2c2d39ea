// Lay out the parts of a stage. `parts` has an entry for each of the model's.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// Sets the forests among `parts` and the stage's rankings, and raises the plan's needs for scratch.
void lay_out_forests(Arena& arena, const model::Stage& from, Part* parts, Stage& stage, Plan& plan);

// Sets the networks among `parts`, and the stage's trunks.
void lay_out_networks(Arena& arena, const model::Stage& from, Part* parts, Stage& stage);

}  // namespace pyqmap
