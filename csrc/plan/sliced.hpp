// A grove's layout for blocks of events: see kernel/forest_block.hpp.
#pragma once

#include "columns.hpp"
#include "groves.hpp"

namespace pyqmap {

// The block kernel pays for every split, so larger trees are faster to walk.
constexpr Index kMaxSlicedLeaves = 2048;

// What all groves of a run share: a layout without its tables, and the sets that it needs.
struct SlicedSplits {
  Sliced layout;
  Index n_sets;
};

SlicedSplits sliced_splits(Arena& arena, const Run& run, const std::vector<SplitSite>& sites,
                           const TreeCuts& cuts);

const Sliced* with_tables(Arena& arena, Sliced layout, const Run& run, const RoundedLeaves& leaves);

}  // namespace pyqmap
