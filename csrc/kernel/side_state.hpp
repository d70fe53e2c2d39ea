// What the searches for many events know of each.
#pragma once

#include "ranks.hpp"
#include "rule.hpp"

namespace pyqmap {
namespace {

// One side of a stage, for a chunk. Each array is indexed by event.
struct SideState {
  const Side* side;
  bool follows;  // whether the simulated side runs just before, so that shared jobs are done
  Inputs inputs;
  const float* hidden;  // [n_hidden * event + unit]
  double *location, *scale;
  double* middle;  // the quantile at which a search begins
  double* shares;  // [stride * atom + event]
  double* weights;  // [stride * table + event]
  Index stride;
  double* raw;     // of a search in place: the latest quantile, before the crossing rule
  double *lower, *upper;

  Bracket bracket(Index event) const { return {lower[event], upper[event]}; }
  Strided weights_of(Index event) const { return {weights + event, stride}; }
  Found found(Index event) const { return {bracket(event), weights_of(event)}; }
};

}  // namespace
}  // namespace pyqmap
