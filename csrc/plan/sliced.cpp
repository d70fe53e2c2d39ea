#include "sliced.hpp"

namespace pyqmap {
namespace {

constexpr Index kBundleSets = 320;  // enough independent splits to hide a store's latency
constexpr Index kLookupCost = 16;   // of a segment, in splits
constexpr Index kNoEvent = 0, kEveryEvent = 1, kFirstSet = 2;

Index segment_splits(Index planes) { return (Index{1} << planes) - 1; }

Index tree_segments(const Run& run, Index tree, Index planes) {
  return ceil_div(run.trees.tree_leaves[tree] - 1, segment_splits(planes));
}

Index run_segments(const Run& run, Index planes) {
  Index count = 0;
  for (Index tree = 0; tree < run.trees.tree_leaves.size; ++tree)
    count += tree_segments(run, tree, planes);
  return count;
}

Index cheapest_planes(const Run& run) {
  const auto cost = [&](Index planes) {
    return run_segments(run, planes) * ((Index{1} << planes) + kLookupCost);
  };
  return std::min({Index{2}, Index{3}, Index{4}, Index{5}},
                  [&](Index a, Index b) { return cost(a) < cost(b); });
}

Split packed(Index row, Index lower, Index upper, Index result) {
  constexpr Index kRowUnits = kRowBytes / 8;  // offsets count 8 bytes
  return {static_cast<std::uint32_t>(row | kRowUnits * lower << 16),
          static_cast<std::uint32_t>(kRowUnits * upper | kRowUnits * result << 16)};
}

struct PendingSet {
  Index depth;
  Split split;
};

// A counting sort, which keeps the order within a depth.
void append_by_depth(const std::vector<PendingSet>& sets, std::vector<Split>& splits) {
  std::vector<Index> next(sets.size() + 1);
  next[0] = length(splits);
  for (const PendingSet& set : sets) ++next[set.depth + 1];
  for (Index depth = 1; depth < length(next); ++depth) next[depth] += next[depth - 1];
  splits.resize(splits.size() + sets.size());
  for (const PendingSet& set : sets) splits[next[set.depth]++] = set.split;
}

}  // namespace

SlicedSplits sliced_splits(Arena& arena, const Run& run, const std::vector<SplitSite>& sites,
                           const TreeCuts& cuts) {
  std::vector<Index> row_of_cut(cuts.distinct.size(), 1);
  for (Index cut = 1; cut < length(row_of_cut); ++cut)
    row_of_cut[cut] = row_of_cut[cut - 1] +
                      (cuts.distinct[cut].column() == cuts.distinct[cut - 1].column() ? 1 : 2);

  // A bundle is the trees whose first segment falls in one stretch of kBundleSets.
  const Index planes = cheapest_planes(run), width = segment_splits(planes);
  const Index n_trees = run.trees.tree_leaves.size, stretch = kBundleSets >> planes;
  std::vector<std::int32_t> bundle_segments;
  std::vector<Split> splits;
  Index most_sets = 0;
  for (Index tree = 0, split = 0, segment = 0; tree < n_trees;) {
    std::vector<PendingSet> sets;
    for (const Index bundle = segment / stretch; tree < n_trees && segment / stretch == bundle;
         segment += tree_segments(run, tree++, planes)) {
      const Index first_set = length(sets), n_leaves = run.trees.tree_leaves[tree];
      // The sets that pad a tree's last segment mark no event.
      for (Index count = width * tree_segments(run, tree, planes); count > 0; --count)
        sets.push_back({0, packed(0, kNoEvent, kNoEvent, kFirstSet + length(sets))});
      for (const Index end = split + n_leaves - 1; split < end; ++split) {
        const SplitSite& site = sites[split];
        const Index index = first_set + site.first_leaf + site.left - 1, own = kFirstSet + index;
        const bool reaches_end = site.first_leaf + site.left + site.right == n_leaves;
        sets[index] = {site.depth, packed(row_of_cut[cuts.of_split[split]],
                                          site.first_leaf == 0 ? kEveryEvent : own - site.left,
                                          reaches_end ? kNoEvent : own + site.right, own)};
      }
    }
    if (sets.empty()) continue;
    bundle_segments.push_back(static_cast<std::int32_t>(length(sets) / width));
    most_sets = std::max(most_sets, length(sets));
    append_by_depth(sets, splits);
  }
  return {{planes, length(bundle_segments), arena.copy(bundle_segments), arena.copy(splits),
           nullptr, nullptr},
          kFirstSet + most_sets};
}

// A segment's table says what it adds, for the Gray code of each count of its sets.
const Sliced* with_tables(Arena& arena, Sliced layout, const Run& run,
                          const RoundedLeaves& rounded) {
  const Index n_segments = run_segments(run, layout.planes), width = segment_splits(layout.planes);
  auto* table = arena.make<std::uint32_t>(32 * n_segments);
  auto* bytes = arena.make<std::uint8_t>(128 * n_segments);
  layout.tables = table;
  layout.table_bytes = bytes;
  const std::uint32_t* leaves = rounded.multiples.data();
  for (Index tree = 0; tree < run.trees.tree_leaves.size; leaves += run.trees.tree_leaves[tree++]) {
    const Index last = run.trees.tree_leaves[tree] - 1;
    for (Index first = 0; first < last; first += width, table += 32, bytes += 128)
      for (Index count = 0; count <= width; ++count) {
        const Index code = count ^ count >> 1;
        table[code] = leaves[std::min(first + count, last)] - (first > 0 ? leaves[first] : 0);
        const std::uint32_t change = table[code] ^ (code < 16 ? 0 : table[code - 16]);
        for (Index byte = 0; byte < 4; ++byte)
          bytes[32 * byte + code] = static_cast<std::uint8_t>(change >> 8 * byte);
      }
  }
  return arena.hold(layout);
}

}  // namespace pyqmap
