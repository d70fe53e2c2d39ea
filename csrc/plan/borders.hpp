// The borders of the training rows, and each stage's trends beyond them.
#pragma once

#include "arena.hpp"

namespace pyqmap {

void lay_out_borders(Arena& arena, const model::Model& model, std::vector<Stage>& stages,
                     Plan& plan);

}  // namespace pyqmap
