// Merge the trees of a run that read few inputs into tables: see kernel/lookups.hpp.
#pragma once

#include "columns.hpp"
#include "groves.hpp"
#include "offset_rows.hpp"

namespace pyqmap {

// Gives lookups to the first `n_groves` of the run's groves. Returns the trees that are in none.
// `rankings` and `rows` have an entry for each input.
std::vector<Index> lay_out_lookups(Arena& arena, const Run& run, const TreeCuts& cuts,
                                   const std::vector<Points>& rankings,
                                   const std::vector<OffsetRows*>& rows, Grove* groves,
                                   Index n_groves);

}  // namespace pyqmap
