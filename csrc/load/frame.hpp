// Circles and frames from a manifest, checked. Each function throws `Invalid`.
#pragma once

#include "json.hpp"
#include "model.hpp"

namespace pyqmap::model {

std::optional<double> optional_number(Json json);

// Null gives a period of 0.
Circle read_circle(Json json);

Frame read_frame(Json json, Index n_inputs);

}  // namespace pyqmap::model
