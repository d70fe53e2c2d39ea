// All kernels. First define what forest_block.hpp and network.hpp ask for.
#pragma once

#include "batch.hpp"
#include "event.hpp"
#include "match.hpp"

namespace pyqmap {
namespace {

constexpr Kernels kernels_named(const char* name, Index few_events) {
  return {name, few_events, workspace_bytes, map_events, cdf, quantiles, map_singly, match};
}

}  // namespace
}  // namespace pyqmap
