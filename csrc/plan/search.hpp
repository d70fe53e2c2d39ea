// Lay out the search among a plan's levels.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// The nodes of a `SearchTree` over this many levels.
std::vector<Node> search_nodes(Index n_levels);

// Sets the plan's tree and, if every side's levels differ only in their numbers, the tables of a
// search in place.
void lay_out_search(Arena& arena, const std::vector<double>& alphas, std::vector<Stage>& stages,
                    Plan& plan);

}  // namespace pyqmap
