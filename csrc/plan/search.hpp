// Lay out the search among a plan's levels.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// Sets the plan's nodes and, if every side's levels differ only in their numbers, the tables of a
// search in place.
void lay_out_search(Arena& arena, const std::vector<double>& alphas, std::vector<Stage>& stages,
                    Plan& plan);

}  // namespace pyqmap
