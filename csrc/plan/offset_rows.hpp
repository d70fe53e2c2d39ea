// The offsets of all tables' axes on one ranking, side by side: see kernel/lookups.hpp.
#pragma once

#include <map>

#include "arena.hpp"

namespace pyqmap {

class OffsetRows {
 public:
  using Offsets = std::vector<std::uint16_t>;  // for each rank

  explicit OffsetRows(Ranking& ranking) : ranking_(ranking) {
    place_of(Offsets(ranking.n_points + 2));  // so the place 0 adds nothing
  }

  // Where each row has these offsets. Equal axes share a place.
  std::uint32_t place_of(const Offsets& offsets) {
    return places_.emplace(offsets, static_cast<std::uint32_t>(places_.size())).first->second;
  }

  // Gives the ranking its rows, once all axes have their places.
  void finish(Arena& arena) const {
    const Index row_length = length(places_);
    auto* rows = arena.make<std::uint16_t>(row_length * (ranking_.n_points + 2));
    for (const auto& [offsets, place] : places_)
      for (Index rank = 0; rank < length(offsets); ++rank)
        rows[row_length * rank + place] = offsets[rank];
    ranking_.row_length = row_length;
    ranking_.offsets = rows;
  }

 private:
  Ranking& ranking_;
  std::map<Offsets, std::uint32_t> places_;
};

}  // namespace pyqmap
