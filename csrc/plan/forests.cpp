// Choose the layouts of a stage's forests.
#include "lanes.hpp"
#include "lookups.hpp"
#include "parts.hpp"
#include "sliced.hpp"

namespace pyqmap {
namespace {

// Leaves of wildly different sizes can need fifty groves. Those past this are walked, so that a
// small file cannot ask for a huge plan.
constexpr Index kMaxFastGroves = 3;

struct PendingRun {
  Run run;
  std::optional<TreeCuts> cuts;  // unless its trees are too large for any kernel but the walk
  Grove* groves;
  bool is_in_sim;
};

// What the forests of one side share. With the other's cuts, lanes would need more pieces.
struct Shared {
  Cuts cuts;
  const std::vector<Points>& grids;  // of the whole stage
  std::optional<Columns> lanes_columns;
};

void add_fast_layouts(Arena& arena, const Run& run, const TreeCuts& cuts, const Shared& shared,
                      Grove* groves, Index n_groves, Plan& plan) {
  const std::vector<SplitPlace> places = split_places(run.trees);
  const Columns columns = columns_layout(arena, cuts.distinct, shared.grids);
  const SlicedSplits sliced = sliced_splits(arena, run, places, cuts);
  const std::optional<Lanes> lanes =
      lanes_splits(arena, run, places, cuts, shared.lanes_columns ? shared.cuts : cuts.distinct,
                   shared.lanes_columns.value_or(columns));
  for (Index index = 0; index < n_groves; ++index) {
    Grove& grove = groves[index];
    grove.n_columns = columns.count;
    grove.columns = columns.columns;
    grove.sliced = with_tables(arena, sliced.layout, run, run.groves[index]);
    if (lanes) grove.lanes = with_leaves(arena, *lanes, run, run.groves[index]);
  }
  plan.n_rows = std::max(plan.n_rows, columns.n_rows);
  plan.n_split_slots = std::max(plan.n_split_slots, sliced.n_slots);
}

// A grove without lanes is walked for single events, and without slices for all.
void add_walks(Arena& arena, const Run& run, Grove* groves, Index first) {
  const Grove* walked = nullptr;
  for (Index index = first; index < length(run.groves); ++index) {
    Grove& grove = groves[index];
    grove.n_trees = run.trees.tree_leaves.size;
    if (grove.lanes.splits) continue;
    const auto shared = [&](auto Grove::*field, auto values) {
      grove.*field = walked ? walked->*field : arena.copy(values);
    };
    shared(&Grove::tree_leaves, run.trees.tree_leaves);
    shared(&Grove::feature, run.trees.feature);
    shared(&Grove::threshold, run.trees.threshold);
    shared(&Grove::missing, run.trees.missing);
    shared(&Grove::left_leaves, run.trees.left_leaves);
    shared(&Grove::right_leaves, run.trees.right_leaves);
    grove.leaves = arena.copy(run.groves[index].multiples);
    walked = &grove;
  }
}

void lay_out_run(Arena& arena, const PendingRun& pending, const Shared& shared, Plan& plan) {
  const auto& [run, cuts, groves, is_in_sim] = pending;
  if (!cuts) return add_walks(arena, run, groves, 0);
  const Index n_fast = std::min(length(run.groves), kMaxFastGroves);
  const std::vector<Index> trees = lay_out_lookups(arena, run, *cuts, shared.grids, groves, n_fast);
  if (groves->n_lookups == 0) {
    add_fast_layouts(arena, run, *cuts, shared, groves, n_fast, plan);
    return add_walks(arena, run, groves, 0);
  }
  if (!trees.empty()) {
    const PartOfRun rest(run, trees, n_fast);
    add_fast_layouts(arena, rest.run, cuts_of(rest.run.trees), shared, groves, n_fast, plan);
    add_walks(arena, rest.run, groves, 0);
  }
  add_walks(arena, run, groves, n_fast);
}

// The part, with groves that have no layout yet.
Part begin_forest(Arena& arena, const model::Forest& forest, bool is_in_sim,
                  std::vector<PendingRun>& pending) {
  auto [bias, runs] = rounded(forest);
  Index n_groves = 0;
  for (const Run& run : runs) n_groves += length(run.groves);
  Grove* groves = arena.make<Grove>(n_groves);
  const Part part{nullptr, bias, n_groves, groves};
  for (Run& run : runs) {
    pending.push_back({std::move(run), std::nullopt, groves, is_in_sim});
    PendingRun& own = pending.back();
    if (own.run.most_leaves <= kMaxSlicedLeaves) own.cuts = cuts_of(own.run.trees);
    for (const RoundedLeaves& leaves : own.run.groves) groves++->unit = leaves.unit;
  }
  return part;
}

}  // namespace

void lay_out_forests(Arena& arena, const model::Stage& from, Part* parts, Stage& stage,
                     Plan& plan) {
  std::vector<bool> is_in_sim(from.parts.size());
  for (const model::Sum& sum : from.sim.sums)
    for (const model::Term term : sum.terms) is_in_sim[term.part] = true;
  std::vector<PendingRun> pending;
  for (Index part = 0; part < length(from.parts); ++part)
    if (!from.parts[part].network)
      parts[part] = begin_forest(arena, from.parts[part].forest, is_in_sim[part], pending);

  std::vector<Points> points;
  Shared shared[] = {{{}, points, {}}, {{}, points, {}}};
  for (const PendingRun& run : pending)
    if (Cuts& cuts = shared[run.is_in_sim].cuts; run.cuts)
      cuts.insert(cuts.end(), run.cuts->distinct.begin(), run.cuts->distinct.end());
  Cuts all;
  for (Shared& own : shared) {
    own.cuts = sorted_distinct(std::move(own.cuts));
    all.insert(all.end(), own.cuts.begin(), own.cuts.end());
  }
  points = grid_points(sorted_distinct(std::move(all)), stage.n_inputs);
  for (Shared& own : shared)
    if (suit_all_lanes(own.cuts)) own.lanes_columns = columns_layout(arena, own.cuts, points);
  std::vector<Grid> grids;
  for (const Points& of_input : points) grids.push_back(grid_layout(arena, of_input));
  stage.grids = arena.copy(grids);

  for (PendingRun& run : pending) {
    lay_out_run(arena, run, shared[run.is_in_sim], plan);
    run = {};  // so that the next layout can use its memory
  }
}

}  // namespace pyqmap
