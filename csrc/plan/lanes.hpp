// A grove's layout for single events: see kernel/forest_event.hpp.
#pragma once

#include "columns.hpp"
#include "groves.hpp"

namespace pyqmap {

// Whether all groves of a side should share the columns of these cuts, so that an event is
// ranked in pieces just once.
bool suit_all_lanes(const Cuts& cuts);

// What all groves of a run share: a layout without its leaves, or nothing if the run is to be
// walked. `columns` are those of `column_cuts`, which include the run's own.
std::optional<TreeLanes> lanes_splits(Arena& arena, const Run& run,
                                      const std::vector<SplitSite>& sites, const TreeCuts& cuts,
                                      const Cuts& column_cuts, Columns columns);

TreeLanes with_leaves(Arena& arena, TreeLanes layout, const Run& run, const RoundedLeaves& leaves);

}  // namespace pyqmap
