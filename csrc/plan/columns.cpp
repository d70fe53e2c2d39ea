#include "columns.hpp"

#include "../kernel/ranks.hpp"

namespace pyqmap {
namespace {

constexpr Index kMaxPoints = 1023;  // keeps every table small, however many thresholds there are

template <class T>
void keep_distinct(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// `cuts` are those of one column.
Column column_layout(Arena& arena, const Cut* cuts, Index n_cuts, Index first_row,
                     const Points& points) {
  const auto count_while = [=](Index count, auto holds) {
    while (count < n_cuts && holds(cuts[count].threshold)) ++count;
    return count;
  };
  // A value of rank r lies in (points[r - 1], points[r]].
  auto* row_of_rank = arena.make<std::uint16_t>(length(points) + 2);
  Index surely_below = 0, most_in_doubt = 0;
  for (Index rank = 0; rank <= length(points); ++rank) {
    const double point = rank < length(points) ? points[rank] : HUGE_VAL;
    row_of_rank[rank] = static_cast<std::uint16_t>(first_row + surely_below);
    const Index maybe_below = count_while(surely_below, [=](double t) { return t < point; });
    most_in_doubt = std::max(most_in_doubt, maybe_below - surely_below);
    surely_below = count_while(maybe_below, [=](double t) { return t <= point; });
  }
  const int rule = cuts->missing;
  Index missing_row = first_row;
  if (rule == kAsZero) missing_row += count_while(0, [](double t) { return t < 0; });
  if (rule == kNanRight || rule == kZeroRight) missing_row += n_cuts;
  row_of_rank[length(points) + 1] = static_cast<std::uint16_t>(missing_row);

  const Index steps = bit_length(most_in_doubt);
  Points thresholds(steps ? n_cuts + (Index{1} << steps) : 0, HUGE_VAL);
  for (Index cut = 0; steps && cut < n_cuts; ++cut) thresholds[cut] = cuts[cut].threshold;
  return {cuts->input,
          first_row,
          first_row + n_cuts,
          row_of_rank,
          steps,
          arena.copy(thresholds),
          rule >= kZeroLeft ? kZeroBand : -1,
          missing_row};
}

}  // namespace

TreeCuts cuts_of(const model::Forest& trees) {
  // Sorting each column apart is twice as fast as comparing whole cuts.
  const auto column_of = [&](Index split) {
    return (kZeroRight + 1) * trees.feature[split] + trees.missing[split];
  };
  const Index n_splits = trees.threshold.size;
  std::vector<Index> ends(2);
  for (Index split = 0; split < n_splits; ++split) {
    if (column_of(split) + 2 > length(ends)) ends.resize(column_of(split) + 2);
    ++ends[column_of(split) + 1];
  }
  for (Index column = 1; column < length(ends); ++column) ends[column] += ends[column - 1];
  std::vector<std::pair<double, Index>> splits(n_splits);
  for (Index split = 0; split < n_splits; ++split)
    splits[ends[column_of(split)]++] = {trees.threshold[split], split};
  for (Index column = 0, begin = 0; column < length(ends); begin = ends[column++])
    std::sort(splits.begin() + begin, splits.begin() + ends[column],
              [](const auto& a, const auto& b) { return a.first < b.first; });

  TreeCuts cuts{{}, std::vector<std::uint16_t>(n_splits)};
  for (const auto& [threshold, split] : splits) {
    const Cut cut{trees.feature[split], trees.missing[split], threshold};
    if (cuts.distinct.empty() || !(cuts.distinct.back() == cut)) cuts.distinct.push_back(cut);
    cuts.of_split[split] = static_cast<std::uint16_t>(cuts.distinct.size() - 1);
  }
  return cuts;
}

Cuts sorted_distinct(std::vector<Cut> cuts) {
  keep_distinct(cuts);
  return cuts;
}

std::vector<Points> grid_points(const Cuts& cuts, Index n_inputs) {
  std::vector<Points> grids(n_inputs);
  for (const Cut& cut : cuts) grids[cut.input].push_back(cut.threshold);
  for (Points& points : grids) {
    keep_distinct(points);
    const Index count = length(points);
    for (Index point = 0; count > kMaxPoints && point < kMaxPoints; ++point)
      points[point] = points[(point + 1) * count / (kMaxPoints + 1)];
    points.resize((Index{1} << bit_length(std::min(count, kMaxPoints))) - 1, HUGE_VAL);
  }
  return grids;
}

Grid grid_layout(Arena& arena, const Points& points) {
  const Index steps = bit_length(length(points));
  auto* heap = arena.make<std::uint64_t>(steps ? length(points) + 1 : 0);
  Index node = 1;
  for (Index stride = length(points) + 1; stride > 1; stride /= 2)
    for (Index point = stride / 2 - 1; point < length(points); point += stride)
      heap[node++] = ordered_bits(points[point]);
  return {heap, steps};
}

Columns columns_layout(Arena& arena, const Cuts& cuts, const std::vector<Points>& grids) {
  std::vector<Column> columns;
  for (Index begin = 0, end = 0; begin < length(cuts); begin = end) {
    while (end < length(cuts) && cuts[end].column() == cuts[begin].column()) ++end;
    columns.push_back(column_layout(arena, &cuts[begin], end - begin, begin + length(columns),
                                    grids[cuts[begin].input]));
  }
  return {arena.copy(columns), length(columns), length(cuts) + length(columns)};
}

}  // namespace pyqmap
