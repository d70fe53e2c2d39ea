// A map's replicas and variations, which its file holds as their differences from the map.
#pragma once

#include "arrays.hpp"

namespace pyqmap {

struct Members {
  Index n_replicas = 0;
  std::vector<std::string> variations;    // their names
  std::vector<std::string_view> records;  // of the replicas, then of the variations
};

// Both throw `Invalid`, and their results point into the file's content.
Members find_members(const StoredArrays& stored);
model::Model read_member(const StoredArrays& stored, const Members& members, Index index,
                         const model::Model& map);

}  // namespace pyqmap
