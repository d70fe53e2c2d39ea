// Choose the layouts of a map's forests.
#include <deque>

#include "../kernel/shortcuts.hpp"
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

// The cuts of all forests of one side. The sides are kept apart, so that lanes need fewer pieces.
struct SideCuts {
  Cuts cuts;
  const std::vector<Points>& rankings;  // of the whole stage
  const std::vector<OffsetRows*>& rows;
  std::optional<Columns> lanes_columns;
};

void add_fast_layouts(Arena& arena, const Run& run, const TreeCuts& cuts, const SideCuts& shared,
                      Grove* groves, Index n_groves, Plan& plan) {
  const std::vector<SplitSite> sites = split_sites(run.trees);
  const Columns columns = columns_layout(arena, cuts.distinct, shared.rankings);
  const SlicedSplits sliced = sliced_splits(arena, run, sites, cuts);
  const std::optional<TreeLanes> lanes =
      lanes_splits(arena, run, sites, cuts, shared.lanes_columns ? shared.cuts : cuts.distinct,
                   shared.lanes_columns.value_or(columns));
  for (Index index = 0; index < n_groves; ++index) {
    Grove& grove = groves[index];
    grove.n_columns = columns.count;
    grove.columns = columns.columns;
    grove.sliced = with_tables(arena, sliced.layout, run, run.groves[index]);
    if (lanes) grove.lanes = with_leaves(arena, *lanes, run, run.groves[index]);
  }
  plan.n_rows = std::max(plan.n_rows, columns.n_rows);
  plan.n_leaf_sets = std::max(plan.n_leaf_sets, sliced.n_sets);
}

// Gives the trees' arrays to the groves from `first` on that have no lanes. Single events then walk
// those trees, and so do batches if the grove is not sliced.
void add_walks(Arena& arena, const Run& run, Grove* groves, Index first) {
  const Grove* walked = nullptr;
  for (Index index = first; index < length(run.groves); ++index) {
    Grove& grove = groves[index];
    grove.n_trees = run.trees.tree_leaves.size;
    if (grove.lanes.splits) continue;
    const auto copy_once = [&](auto Grove::*field, auto values) {
      grove.*field = walked ? walked->*field : arena.copy(values);
    };
    copy_once(&Grove::tree_leaves, run.trees.tree_leaves);
    copy_once(&Grove::feature, run.trees.feature);
    copy_once(&Grove::threshold, run.trees.threshold);
    copy_once(&Grove::missing, run.trees.missing);
    copy_once(&Grove::left_leaves, run.trees.left_leaves);
    copy_once(&Grove::right_leaves, run.trees.right_leaves);
    grove.leaves = arena.copy(run.groves[index].multiples);
    walked = &grove;
  }
}

void lay_out_run(Arena& arena, const PendingRun& pending, const SideCuts& shared, Plan& plan) {
  const auto& [run, cuts, groves, is_in_sim] = pending;
  if (!cuts) {
    add_walks(arena, run, groves, 0);
    return;
  }
  const Index n_fast = std::min(length(run.groves), kMaxFastGroves);
  const std::vector<Index> trees =
      lay_out_lookups(arena, run, *cuts, shared.rankings, shared.rows, groves, n_fast);
  if (groves->n_lookups == 0) {
    add_fast_layouts(arena, run, *cuts, shared, groves, n_fast, plan);
    add_walks(arena, run, groves, 0);
    return;
  }
  if (!trees.empty()) {
    const SomeTrees rest(run, trees, n_fast);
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
    for (const RoundedLeaves& leaves : own.run.groves) {
      groves->unit = leaves.unit;
      ++groves;
    }
  }
  return part;
}

// A stage whose forests have been cut into runs.
struct PendingStage {
  Part* parts;
  std::vector<PendingRun> runs;
  Cuts cuts[2];                   // [is_in_sim]
  std::vector<Points> points;     // for each input
  std::vector<OffsetRows*> rows;  // likewise
};

PendingStage begin_stage(Arena& arena, const model::Stage& from, Index n_inputs) {
  std::vector<bool> is_in_sim(from.parts.size());
  for (const model::Sum& sum : from.sim.sums)
    for (const model::Term term : sum.terms) is_in_sim[term.part] = true;
  PendingStage stage{
      arena.make<Part>(length(from.parts)), {}, {}, {}, std::vector<OffsetRows*>(n_inputs)};
  for (Index part = 0; part < length(from.parts); ++part)
    if (!from.parts[part].network)
      stage.parts[part] = begin_forest(arena, from.parts[part].forest, is_in_sim[part], stage.runs);

  std::vector<Index> readers(n_inputs);
  for (const PendingRun& run : stage.runs) {
    if (!run.cuts) continue;
    count_readers(run.run.trees, readers);
    Cuts& cuts = stage.cuts[run.is_in_sim];
    cuts.insert(cuts.end(), run.cuts->distinct.begin(), run.cuts->distinct.end());
  }
  Cuts all;
  for (Cuts& cuts : stage.cuts) {
    cuts = sorted_distinct(std::move(cuts));
    all.insert(all.end(), cuts.begin(), cuts.end());
  }
  stage.points = ranking_points(sorted_distinct(std::move(all)), readers);
  return stage;
}

// Gives stages that read an input the same points on it, as long as those stay few. Only the first
// of them then ranks the input, so only that one gets a ranking.
//
// Shortcut::kSharedRanks: without it, a chain of twelve takes 1.3 times as long.
void share_points(Arena& arena, Index input, std::vector<PendingStage>& stages,
                  const std::vector<Ranking*>& rankings, std::deque<OffsetRows>& rows) {
  std::vector<Index> readers;
  for (Index index = 0; index < length(stages); ++index)
    if (input < length(stages[index].points) && !stages[index].points[input].empty())
      readers.push_back(index);
  for (Index begin = 0, end = 0; begin < length(readers); begin = end) {
    Points points = stages[readers[begin]].points[input];
    for (end = begin + 1; end < length(readers) && uses(Shortcut::kSharedRanks); ++end)
      if (!add_if_few(stages[readers[end]].points[input], points)) break;
    rankings[readers[begin]][input] = ranking_layout(arena, points);
    rows.emplace_back(rankings[readers[begin]][input]);
    for (Index reader = begin; reader < end; ++reader) {
      stages[readers[reader]].points[input] = points;
      stages[readers[reader]].rows[input] = &rows.back();
    }
  }
}

void finish_stage(Arena& arena, PendingStage stage, Plan& plan) {
  SideCuts shared[] = {{std::move(stage.cuts[0]), stage.points, stage.rows, {}},
                       {std::move(stage.cuts[1]), stage.points, stage.rows, {}}};
  for (SideCuts& own : shared)
    if (suit_all_lanes(own.cuts)) own.lanes_columns = columns_layout(arena, own.cuts, stage.points);
  for (PendingRun& run : stage.runs) {
    lay_out_run(arena, run, shared[run.is_in_sim], plan);
    run = {};  // so that the next layout can use its memory
  }
}

}  // namespace

std::vector<StageForests> lay_out_forests(Arena& arena, const model::Model& model, Plan& plan) {
  std::vector<PendingStage> stages;
  std::vector<Ranking*> rankings;
  for (const model::Stage& from : model.stages) {
    const Index n_inputs = model.n_controls + length(stages);
    stages.push_back(begin_stage(arena, from, n_inputs));
    rankings.push_back(arena.make<Ranking>(n_inputs));
  }
  std::deque<OffsetRows> rows;
  for (Index input = 0; input < length(model.inputs); ++input)
    share_points(arena, input, stages, rankings, rows);
  std::vector<StageForests> forests;
  for (Index index = 0; index < length(stages); ++index) {
    forests.push_back({stages[index].parts, rankings[index]});
    finish_stage(arena, std::move(stages[index]), plan);
  }
  for (const OffsetRows& own : rows) own.finish(arena);
  return forests;
}

}  // namespace pyqmap
