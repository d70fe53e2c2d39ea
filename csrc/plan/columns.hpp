// The tables that take an event's value to a row: see kernel/ranks.hpp.
#pragma once

#include "arena.hpp"

namespace pyqmap {

// The test that a split makes. Cuts sort by input, then by rule, then by threshold.
struct Cut {
  std::uint8_t input, missing;
  double threshold;

  int column() const { return input << 8 | missing; }
  bool operator<(const Cut& other) const {
    return column() != other.column() ? column() < other.column() : threshold < other.threshold;
  }
  bool operator==(const Cut& other) const {
    return column() == other.column() && threshold == other.threshold;
  }
};

using Cuts = std::vector<Cut>;       // sorted, and distinct
using Points = std::vector<double>;  // of a `Ranking`, in increasing order

// The cuts of some trees.
struct TreeCuts {
  Cuts distinct;
  std::vector<std::uint16_t> of_split;  // an index among them
};

// There may be up to 65,536 splits.
TreeCuts cuts_of(const model::Forest& trees);

Cuts sorted_distinct(std::vector<Cut> cuts);

// Adds, for each input, the number of these trees that split on it.
void count_readers(const model::Forest& trees, std::vector<Index>& readers);

// For each input, its thresholds or, if there are too many, an even sample of them.
std::vector<Points> ranking_points(const Cuts& cuts, const std::vector<Index>& readers);

// Adds `more` to `points`, unless that would make too many. It says whether it did.
bool add_if_few(const Points& more, Points& points);

// There must be a point.
Ranking ranking_layout(Arena& arena, const Points& points);

// How many of one column's cuts lie below a value, as far as its rank tells.
struct CutsBelow {
  std::vector<std::uint16_t> of_rank;  // those that lie below every value of that rank
  Index most_in_doubt;  // the most cuts that lie between two points, where a rank cannot decide
};

CutsBelow cuts_below(const Cut* cuts, Index n_cuts, const Points& points);

// The columns of some cuts.
struct Columns {
  const Column* columns;
  Index count;
  Index n_rows;
};

// Cut `i`, in column `c`, has row `i + c + 1`. That row marks the events that go right.
Columns columns_layout(Arena& arena, const Cuts& cuts, const std::vector<Points>& rankings);

}  // namespace pyqmap
