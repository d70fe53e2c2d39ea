#include "plan.hpp"

#include <cfloat>

#include "../kernel/grid.hpp"
#include "../load/sha256.hpp"
#include "borders.hpp"
#include "frames.hpp"
#include "parts.hpp"
#include "schedule.hpp"
#include "search.hpp"

namespace pyqmap {
namespace {

// A block of events costs its trees' splits however few events it holds. So with many trees, chunks
// are long, for the deepest groups of a search to fill several blocks, and small batches go to the
// kernel for single events. With few trees it matters more that a chunk stays in cache.
constexpr Index kManyTrees = 16;
constexpr Index kShortChunk = 16384, kLongChunk = 32768;
constexpr Index kChunkBytes = 8 << 20;
constexpr Index kHiddenBytes = 1 << 19;  // each head on the search path reads them
constexpr Index kChunkWork = 1 << 30;    // events times leaves: Ctrl-C waits for the end of a chunk

void choose_chunks(const model::Model& model, Plan& plan) {
  Index most_leaves = 1;
  for (const model::Stage& stage : model.stages)
    for (const model::Part& part : stage.parts) {
      most_leaves = std::max(most_leaves, part.forest.value.size);
      if (!plan.searches_in_place && part.forest.tree_leaves.size >= kManyTrees)
        plan.has_many_trees = true;
    }
  // About what a `Chunk` needs for each event, with its converted inputs.
  const Index event_bytes =
      168 + 12 * length(model.inputs) + 8 * plan.n_slots + 24 * plan.n_atoms + 16 * plan.n_tables;
  Index longest = plan.has_many_trees ? kLongChunk : kShortChunk;
  if (plan.n_hidden > 0) longest = kHiddenBytes / (4 * plan.n_hidden);
  plan.chunk_length =
      std::max(std::min({longest, kChunkBytes / event_bytes, kChunkWork / most_leaves}), kBlock);
}

// The first 8 bytes of the SHA-256 of "seed/inverted/target", from which a stage's draws start.
std::uint64_t salt_of(const model::Model& model, const std::string& target) {
  std::string text = std::to_string(model.seed) + (model.inverted ? "/1/" : "/0/");
  for (std::size_t at = 0; at < target.size(); ++at) {
    const bool is_surrogate = target[at] == '\xed' && (target[at + 1] & 0x20);
    if (is_surrogate) {  // which takes three bytes here, and has no spelling in UTF-8
      text += '?';
      at += 2;
    } else {
      text += target[at];
    }
  }
  std::uint64_t salt;
  std::memcpy(&salt, sha256({text}).data(), sizeof salt);
  return salt;
}

// The first point of the grid from a bound or an edge inwards. `inward` is 1 at the low end and -1
// at the high one.
double grid_end(const Stage& stage, double end, double inward) {
  const double steps = stage.step == 0 ? HUGE_VAL : (end - stage.origin) / stage.step;
  if (!std::isfinite(steps)) return -inward * DBL_MAX;
  // An edge read from a float32 column misses the grid by a rounding error.
  const double k = inward * std::ceil(inward * steps - 1e-3) + 0.0;
  return std::clamp(stage.origin + k * stage.numerator / stage.denominator, stage.low, stage.high);
}

Warp warp_layout(Arena& arena, const model::Warp& from, const Sum* weights) {
  std::vector<double> places;
  for (const std::vector<double>& table : from.tables)
    places.insert(places.end(), table.begin(), table.end());
  return {length(from.tables), length(from.values), arena.copy(from.values), arena.copy(places),
          weights};
}

Side side_layout(Arena& arena, const model::Side& from, const std::vector<Sum>& sums,
                 const Stage& stage) {
  const double low = from.edges[0].value_or(stage.low), high = from.edges[1].value_or(stage.high);
  const Sum* all = arena.copy(sums);
  const Warp warp = warp_layout(arena, from.warp, all + from.first_share + stage.n_atoms);
  const Bracket support{dithered(stage, low, 0), dithered(stage, high, 1)};
  const auto tail = [&](int end) {
    const auto& [knots, least_width] = from.tails[end];
    return Tail{length(knots), arena.copy(knots), least_width, all[from.first_stretch + end]};
  };
  const auto limit = [&](int end, double inward) {
    const double value = from.limits[end].value_or(-inward * HUGE_VAL);
    return stage.step == 0 ? value : grid_end(stage, value, inward);
  };
  return {all[model::kLocation],
          all[model::kScale],
          all + model::kFirstLevel,
          all + from.first_share,
          from.link,
          from.offset,
          from.factor,
          support,
          warp.n_tables ? Bracket{-HUGE_VAL, HUGE_VAL} : support,
          grid_end(stage, low, 1),
          grid_end(stage, high, -1),
          {limit(0, 1), limit(1, -1)},
          from.scales_from.value_or(HUGE_VAL),
          from.far_factor,
          {tail(0), tail(1)},
          {from.bends[0], from.bends[1]},
          from.first_stretch - model::kFirstLevel - 1,
          warp,
          {},
          {}};
}

// Stage::alphas. Each knot halves the probability that lies beyond the one before.
const double* alphas_layout(Arena& arena, const std::vector<double>& alphas, const Side& side) {
  std::vector<double> all = {0};
  for (auto k = static_cast<int>(side.tails[0].n_knots); k > 0; --k)
    all.push_back(std::ldexp(alphas.front(), -k));
  all.insert(all.end(), alphas.begin(), alphas.end());
  for (int k = 1; k <= side.tails[1].n_knots; ++k)
    all.push_back(1 - std::ldexp(1 - alphas.back(), -k));
  all.push_back(1);
  return arena.copy(all) + side.tails[0].n_knots;
}

// Sets the stage's atoms, and the segments between them to which results of the continuum are
// clamped. With a step, a segment ends at the grid's last point before an inner atom.
void lay_out_atoms(Arena& arena, const model::Stage& from, Stage& stage) {
  stage.n_atoms = length(from.atoms);
  stage.first_inner = from.end_atoms[0];
  stage.first_high = stage.n_atoms - from.end_atoms[1];
  std::vector<Atom> atoms;
  std::vector<Bracket> segments = {{-HUGE_VAL, HUGE_VAL}};
  for (const double atom : from.atoms) {
    const bool is_inner = length(atoms) >= stage.first_inner && length(atoms) < stage.first_high;
    double before = atom, after = atom;
    if (is_inner && from.step) {
      before = std::min(atom, grid_end(stage, atom - stage.step / 100, -1));
      after = std::max(atom, grid_end(stage, atom + stage.step / 100, 1));
    }
    const double crossing = from.atoms_between_cells ? before / 2 + after / 2 : atom;
    if (stage.n_atoms == 1 && !is_inner) {  // a lone atom at an end limits no result
      before = HUGE_VAL;
      after = -HUGE_VAL;
    }
    segments.back().upper = atoms.empty() ? before : std::max(before, atoms.back().value);
    segments.push_back({after, HUGE_VAL});
    atoms.push_back({atom, static_cast<float>(atom), crossing});
  }
  stage.atoms = arena.copy(atoms);
  stage.segments = arena.copy(segments);
}

void lay_out_categories(Arena& arena, const model::Model& model, Stage& stage) {
  std::vector<Category> categories;
  for (Index input = 0; input < length(model.labels); ++input)
    if (!model.labels[input].empty())
      categories.push_back({input, static_cast<double>(model.labels[input].size())});
  stage.n_categories = length(categories);
  stage.categories = arena.copy(categories);
}

Stage stage_layout(Arena& arena, const model::Model& model, Index index, Part* parts, Plan& plan) {
  const model::Stage& from = model.stages[index];
  Stage stage{};
  stage.n_inputs = model.n_controls + index;
  stage.low = from.low;
  stage.high = from.high;
  std::copy_n(from.margins, 2, stage.margins);
  lay_out_values(arena, from, stage);
  plan.has_frames |= stage.frame != nullptr;
  stage.salt = salt_of(model, from.target);
  stage.routes_missing = from.routes_missing;
  stage.atoms_between_cells = from.atoms_between_cells;
  lay_out_categories(arena, model, stage);
  lay_out_atoms(arena, from, stage);

  lay_out_networks(arena, from, parts, stage);
  const Schedule sums = schedule(arena, from, parts, model.n_controls);
  stage.sim = side_layout(arena, from.sim, sums.sim, stage);
  stage.data = side_layout(arena, from.data, sums.data, stage);
  stage.alphas = alphas_layout(arena, model.alphas, stage.sim);
  plan.n_atoms = std::max(plan.n_atoms, stage.n_atoms);
  plan.n_tables = std::max(plan.n_tables, stage.sim.warp.n_tables);
  plan.n_slots = std::max(plan.n_slots, sums.n_slots);
  plan.n_hidden = std::max(plan.n_hidden, stage.n_hidden);
  return stage;
}

}  // namespace

OwnedPlan::OwnedPlan(const model::Model& model) {
  plan_.n_controls = model.n_controls;
  plan_.n_stages = length(model.stages);
  plan_.n_levels = length(model.alphas);
  plan_.is_identity = model.is_identity;
  plan_.n_leaf_sets = 2;  // no event, and every event
  const std::vector<StageForests> forests = lay_out_forests(arena_, model, plan_);
  std::vector<Stage> stages;
  for (Index index = 0; index < plan_.n_stages; ++index) {
    stages.push_back(stage_layout(arena_, model, index, forests[index].parts, plan_));
    stages.back().rankings = forests[index].rankings;
  }
  lay_out_search(arena_, model.alphas, stages, plan_);
  lay_out_borders(arena_, model, stages, plan_);
  plan_.stages = arena_.copy(stages);
  const auto is_periodic = [](Circle circle) { return circle.period > 0; };
  if (std::any_of(model.circles.begin(), model.circles.end(), is_periodic))
    plan_.circles = arena_.copy(model.circles);
  choose_chunks(model, plan_);
}

}  // namespace pyqmap
