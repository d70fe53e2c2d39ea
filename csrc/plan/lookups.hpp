// Merge the trees of a run that read few inputs into tables: see kernel/lookups.hpp.
#pragma once

#include "columns.hpp"
#include "groves.hpp"

namespace pyqmap {

// Gives lookups to the first `n_groves` of the run's groves. Returns the trees that are in none.
std::vector<Index> lay_out_lookups(Arena& arena, const Run& run, const TreeCuts& cuts,
                                   const std::vector<Points>& rankings, Grove* groves,
                                   Index n_groves);

}  // namespace pyqmap
