// Borders and their trends from a manifest, checked. It throws `Invalid`.
#pragma once

#include "json.hpp"
#include "model.hpp"

namespace pyqmap::model {

// The model's stages have been read.
std::vector<Border> read_borders(Json json, const Model& model);

// Refuses the stages for which borders or `scales_from` have no meaning.
void check_beyond(const Model& model);

}  // namespace pyqmap::model
