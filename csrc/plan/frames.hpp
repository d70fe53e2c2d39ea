// What lies between a target's column and the values that its stage works on.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// Sets the stage's grid, its frame and the range of its results. It must have its `n_inputs`.
void lay_out_values(Arena& arena, const model::Stage& from, Stage& stage);

}  // namespace pyqmap
