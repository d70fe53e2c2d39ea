// Lay out the parts of a stage. `parts` has an entry for each of the model's.
#pragma once

#include "arena.hpp"

namespace pyqmap {

struct StageForests {
  Part* parts;  // the networks among them are left empty
  const Ranking* rankings;
};

// The forests of each stage. It raises the plan's needs for scratch.
std::vector<StageForests> lay_out_forests(Arena& arena, const model::Model& model, Plan& plan);

// Sets the networks among `parts`, and the stage's trunks.
void lay_out_networks(Arena& arena, const model::Stage& from, Part* parts, Stage& stage);

}  // namespace pyqmap
