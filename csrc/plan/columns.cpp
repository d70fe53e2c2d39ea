#include "columns.hpp"

#include <iterator>

#include "../kernel/ranks.hpp"

namespace pyqmap {
namespace {

// The most points of one input, which keeps every table by rank small. A default fit has fewer,
// unless it has a term for each value of that input.
constexpr Index kMaxPoints = 1279;
// Such an input keeps all its points, up to this many: two for each value of either sample. That
// holds only while few trees read it, since each may need a table by rank.
constexpr Index kMaxValuePoints = 44000;
constexpr Index kMaxTreesWithValues = 256;
constexpr Index kBucketsPerPoint = 6;  // at most, and at least half as many

template <class T>
void keep_distinct(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// The buckets that spread the points from `low` to `high`, if `low` is moved to `start`.
Ranking with_buckets(const Points& points, double low, double high, double start) {
  Ranking ranking{};
  ranking.n_points = length(points);
  ranking.offset = clamp(start - low, -DBL_MAX, DBL_MAX);
  ranking.low = clamp(low + ranking.offset, DBL_MIN, DBL_MAX);
  ranking.high = clamp(high + ranking.offset, ranking.low, DBL_MAX);
  const Index first = bit_cast<Index>(ranking.low), last = bit_cast<Index>(ranking.high);
  ranking.shift =
      bit_length((last - first) / (kBucketsPerPoint * ranking.n_points) >> kFractionBits);
  // Widen the range by one position at each end. The values that are clamped to it would otherwise
  // share the position of an outermost point, and each would need `exact_rank`.
  const Index step = Index{1} << ranking.shift;
  ranking.low = bit_cast<double>(std::max(first - step, bit_cast<Index>(DBL_MIN)));
  ranking.high = bit_cast<double>(std::min(last + step, bit_cast<Index>(DBL_MAX)));
  const Index span = bit_cast<Index>(ranking.high) - bit_cast<Index>(ranking.low);
  ranking.n_buckets = (span >> ranking.shift >> kFractionBits) + 1;
  return ranking;
}

Index bucket_of(const Ranking& ranking, double value) {
  return position_of(ranking, value) >> kFractionBits;
}

// How many points share a bucket with the one before.
Index crowding(const Ranking& ranking, const Points& points) {
  Index count = 0;
  for (Index point = 1; point < length(points); ++point)
    count += bucket_of(ranking, points[point]) == bucket_of(ranking, points[point - 1]);
  return count;
}

// `cuts` are those of one column.
Column column_layout(Arena& arena, const Cut* cuts, Index n_cuts, Index first_row,
                     const Points& points) {
  auto [row_of_rank, most_in_doubt] = cuts_below(cuts, n_cuts, points);
  for (std::uint16_t& row : row_of_rank) row = static_cast<std::uint16_t>(first_row + row);
  const Index steps = bit_length(most_in_doubt);
  Points thresholds(steps ? n_cuts + (Index{1} << steps) : 0, HUGE_VAL);
  if (steps > 0)
    for (Index cut = 0; cut < n_cuts; ++cut) thresholds[cut] = cuts[cut].threshold;
  return {cuts->input,
          first_row,
          first_row + n_cuts,
          arena.copy(row_of_rank),
          steps,
          arena.copy(thresholds),
          cuts->missing >= kZeroLeft ? kZeroBand : -1,
          row_of_rank.back()};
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

void count_readers(const model::Forest& trees, std::vector<Index>& readers) {
  std::vector<Index> last_tree(readers.size(), -1);
  for (Index tree = 0, split = 0; tree < trees.tree_leaves.size; ++tree)
    for (const Index end = split + trees.tree_leaves[tree] - 1; split < end; ++split) {
      const Index input = trees.feature[split];
      readers[input] += last_tree[input] != tree;
      last_tree[input] = tree;
    }
}

std::vector<Points> ranking_points(const Cuts& cuts, const std::vector<Index>& readers) {
  std::vector<Points> rankings(readers.size());
  for (const Cut& cut : cuts) rankings[cut.input].push_back(cut.threshold);
  for (Index input = 0; input < length(rankings); ++input) {
    Points& points = rankings[input];
    keep_distinct(points);
    const Index count = length(points);
    if (count <= (readers[input] <= kMaxTreesWithValues ? kMaxValuePoints : kMaxPoints)) continue;
    for (Index point = 0; point < kMaxPoints; ++point)
      points[point] = points[(point + 1) * count / (kMaxPoints + 1)];
    points.resize(kMaxPoints);
  }
  return rankings;
}

bool add_if_few(const Points& more, Points& points) {
  Points both;
  std::set_union(points.begin(), points.end(), more.begin(), more.end(), std::back_inserter(both));
  if (length(both) > kMaxPoints) return false;
  points = std::move(both);
  return true;
}

Ranking ranking_layout(Arena& arena, const Points& points) {
  const Index count = length(points);
  Ranking best{};
  Index least = count;
  for (const Index outliers : {Index{0}, count / 100})
    for (const int octaves : {0, 3, 6, 12}) {
      const double low = points[outliers], high = points[count - 1 - outliers];
      const double width = high > low ? high - low : std::fabs(low) + 1;
      const Ranking ranking = with_buckets(points, low, high, std::ldexp(width, -octaves));
      if (const Index crowded = crowding(ranking, points); crowded < least) {
        best = ranking;
        least = crowded;
      }
    }
  auto* buckets = arena.make<std::uint32_t>(best.n_buckets + 2);
  for (Index bucket = 0, end = 0; bucket <= best.n_buckets; ++bucket) {
    const Index begin = end;
    while (end < count && bucket_of(best, points[end]) == bucket) ++end;
    buckets[bucket] = static_cast<std::uint32_t>(begin) << 16;
    buckets[bucket] |= end > begin ? position_of(best, points[begin]) & kLastFraction : kNoPoint;
    if (end > begin + 1) buckets[bucket] |= kCrowded;
  }
  buckets[best.n_buckets + 1] = static_cast<std::uint32_t>(count + 1) << 16 | kNoPoint;
  best.buckets = buckets;
  Points padded = points;
  padded.resize(count + 2, HUGE_VAL);
  best.points = arena.copy(padded);
  return best;
}

CutsBelow cuts_below(const Cut* cuts, Index n_cuts, const Points& points) {
  const auto count_while = [=](Index count, auto holds) {
    while (count < n_cuts && holds(cuts[count].threshold)) ++count;
    return count;
  };
  // A value of rank r lies in (points[r - 1], points[r]].
  CutsBelow found{std::vector<std::uint16_t>(points.size() + 2), 0};
  for (Index rank = 0, surely_below = 0; rank <= length(points); ++rank) {
    const double point = rank < length(points) ? points[rank] : HUGE_VAL;
    found.of_rank[rank] = static_cast<std::uint16_t>(surely_below);
    const Index maybe_below = count_while(surely_below, [=](double t) { return t < point; });
    found.most_in_doubt = std::max(found.most_in_doubt, maybe_below - surely_below);
    surely_below = count_while(maybe_below, [=](double t) { return t <= point; });
  }
  const int rule = cuts->missing;
  Index for_nan = 0;
  if (rule == kAsZero) for_nan = count_while(0, [](double t) { return t < 0; });
  if (rule == kNanRight || rule == kZeroRight) for_nan = n_cuts;
  found.of_rank.back() = static_cast<std::uint16_t>(for_nan);
  return found;
}

Columns columns_layout(Arena& arena, const Cuts& cuts, const std::vector<Points>& rankings) {
  std::vector<Column> columns;
  for (Index begin = 0, end = 0; begin < length(cuts); begin = end) {
    while (end < length(cuts) && cuts[end].column() == cuts[begin].column()) ++end;
    columns.push_back(column_layout(arena, &cuts[begin], end - begin, begin + length(columns),
                                    rankings[cuts[begin].input]));
  }
  return {arena.copy(columns), length(columns), length(cuts) + length(columns)};
}

}  // namespace pyqmap
