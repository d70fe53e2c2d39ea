#include "checks.hpp"

#include <algorithm>

#include "invalid.hpp"

namespace pyqmap::model {
namespace {

constexpr double kMaxExponent = 300;  // the links clip their argument to this size

template <class T, class Holds>
bool all(Values<T> values, Holds holds) {
  for (Index index = 0; index < values.size; ++index)
    if (!holds(values[index])) return false;
  return true;
}

Index inputs_needed(Values<std::uint8_t> feature) {
  Index count = 0;
  for (Index index = 0; index < feature.size; ++index)
    count = std::max(count, Index{feature[index]} + 1);
  return count;
}

void check_sizes(const Forest& forest) {
  require(forest.tree_leaves.size > 0, "a forest has no trees");
  Index n_leaves = 0;
  for (Index tree = 0; tree < forest.tree_leaves.size; ++tree) {
    const Index count = forest.tree_leaves[tree];
    if (count < 1 || count > kMaxTreeLeaves)
      throw Invalid("a tree has no leaves, or more than " + std::to_string(kMaxTreeLeaves));
    n_leaves += count;
  }
  for (const Index size : {forest.feature.size, forest.threshold.size, forest.missing.size,
                           forest.left_leaves.size, forest.right_leaves.size})
    require(size == n_leaves - forest.tree_leaves.size && forest.value.size == n_leaves,
            "a forest's arrays disagree in length");
}

// A subtree of n leaves takes exactly n - 1 splits, so this reads no further than the sizes allow.
void check_shape(const Forest& forest) {
  std::vector<Index> pending;  // the leaves of each subtree that is still to come
  for (Index tree = 0, split = 0; tree < forest.tree_leaves.size; ++tree)
    for (pending.push_back(forest.tree_leaves[tree]); !pending.empty();) {
      const Index size = pending.back();
      pending.pop_back();
      if (size == 1) continue;
      const Index left = forest.left_leaves[split], right = forest.right_leaves[split];
      require(left >= 1 && right >= 1 && left + right == size,
              "the leaf counts of a forest's splits do not form trees");
      pending.push_back(right);
      pending.push_back(left);
      ++split;
    }
}

template <class T>
void check_numbers(Values<T> values, Index size, const std::string& name) {
  if (values.size != size) throw Invalid("a network's " + name + " has the wrong shape");
  if (!all(values, [](T value) { return std::isfinite(value); }))
    throw Invalid("a network's " + name + " is not finite");
}

void check_activation(double reach) {
  require(reach <= kMaxActivation, "a network's weights let a value exceed 1e+37");
}

void check_magnitude(double number) {
  require(std::fabs(number) <= kMaxMagnitude,
          "a bias or coefficient is not finite, or exceeds 1e+150");
}

// A bound on |link(x)|, given the bound `inner` on |x|.
double reach_through(Link link, double inner) {
  if (!(inner <= kMaxQuantile)) return HUGE_VAL;
  if (link == kIdentity) return inner;
  return link == kExp ? std::exp(std::min(inner, kMaxExponent)) : 1;
}

double checked_reach(const Sum& sum, const Stage& stage) {
  check_magnitude(sum.bias);
  double inner = std::fabs(sum.bias);
  for (const Term term : sum.terms) {
    check_magnitude(term.coefficient);
    if (term.part < 0 || term.part >= length(stage.parts))
      throw Invalid("a term of " + in_quotes(stage.target) + " names no part");
    inner += std::fabs(term.coefficient) * stage.parts[term.part].reach;
  }
  return reach_through(sum.link, inner);
}

void check_reach(const Side& side, const Stage& stage) {
  check_magnitude(side.offset);
  check_magnitude(side.factor);
  require(side.link != kIdentity || (side.offset == 0 && side.factor == 1),
          "a side has an offset or a factor, but no link");
  std::vector<double> reach;
  for (const Sum& sum : side.sums) reach.push_back(checked_reach(sum, stage));
  const auto levels_end = reach.begin() + side.first_stretch;
  const double level = *std::max_element(reach.begin() + kFirstLevel, levels_end);
  const double other = *std::max_element(levels_end, reach.end());
  const double linked = reach_through(side.link, reach[kLocation] + reach[kScale] * level);
  if (!(std::fabs(side.offset) + std::fabs(side.factor) * linked + other <= kMaxQuantile))
    throw Invalid("a quantile of " + in_quotes(stage.target) + " could exceed 1e+305");
}

void check_that(bool holds, const char* before, const Stage& stage, const char* after) {
  if (!holds) throw Invalid(before + in_quotes(stage.target) + after);
}

void check_atoms(const Stage& stage) {
  const auto [n_low, n_high] = stage.end_atoms;
  const Index count = length(stage.atoms);
  check_that(is_increasing(stage.atoms), "the atoms of ", stage, " are not increasing");
  check_that(n_low >= 0 && n_high >= 0 && n_low <= count - n_high, "", stage,
             " has more atoms at its ends than in all");
  bool has_chief = n_low + n_high == 0 && !stage.chief_atom;
  for (Index index = 0; index < count; ++index) {
    const double atom = stage.atoms[index];
    if (index < n_low || index >= count - n_high)
      has_chief |= atom == stage.chief_atom;
    else
      check_that(stage.low <= atom && atom <= stage.high, "an inner atom of ", stage,
                 " is outside its bounds");
  }
  check_that(has_chief, "the chief atom of ", stage, " is not one of those at an end");
}

void check_edges(const Side& side, const Stage& stage) {
  const auto [n_low, n_high] = stage.end_atoms;
  check_that(side.edges[0].has_value() == (n_low > 0) && side.edges[1].has_value() == (n_high > 0),
             "", stage, " needs an edge at just those ends that have an atom");
  double low = n_low ? std::max(stage.low, stage.atoms[n_low - 1]) : stage.low;
  const double high = n_high ? std::min(stage.high, stage.atoms.end()[-n_high]) : stage.high;
  for (const std::optional<double>& edge : side.edges) {
    if (!edge) continue;
    check_that(low <= *edge && *edge <= high, "an edge of ", stage,
               " is beyond its atom or outside its bounds");
    low = *edge;
  }
}

void check_limits(const Side& side, const Stage& stage) {
  double low = stage.low;
  for (const std::optional<double>& limit : side.limits) {
    if (!limit) continue;
    check_that(low <= *limit && *limit <= stage.high, "the limits of ", stage,
               " are out of order or outside its bounds");
    low = *limit;
  }
}

void check_tails(const Stage& stage, const std::vector<double>& alphas) {
  const bool may_bend = alphas.size() > 2 && (stage.step || !stage.atoms.empty());
  for (const Side* side : {&stage.sim, &stage.data})
    for (const double bend : side->bends)
      check_that(may_bend ? bend >= 0.001 && bend <= 1000 : bend == 1, "a bend of ", stage,
                 " is out of range");
  for (const int end : {0, 1}) {
    const int count = static_cast<int>(stage.sim.tails[end].knots.size());
    check_that(length(stage.data.tails[end].knots) == count, "the sides of ", stage,
               " differ in their numbers of knots");
    if (count == 0) continue;
    check_that(std::ldexp(end ? 1 - alphas.back() : alphas.front(), -count) >= 0x1p-52,
               "a tail of ", stage, " goes beyond the last level");
    for (const Tail* tail : {&stage.sim.tails[end], &stage.data.tails[end]}) {
      require(tail->knots[0] > 0 && is_increasing(tail->knots),
              "the knots of a tail are not positive and increasing");
      require(tail->least_width >= 0 && tail->least_width <= kMaxMagnitude,
              "the least width of a tail is negative, or exceeds 1e+150");
    }
  }
}

void check_warps(const Stage& stage) {
  check_that(stage.sim.warp.tables.size() == stage.data.warp.tables.size(), "the sides of ", stage,
             " differ in their warps' tables");
  const auto check = [](const std::vector<double>& numbers) {
    require(is_increasing(numbers) && -kMaxMagnitude < numbers.front() &&
                numbers.back() < kMaxMagnitude,
            "a warp is not increasing, or reaches 1e+150");
  };
  for (const Warp* warp : {&stage.sim.warp, &stage.data.warp}) {
    if (!warp->tables.empty()) check(warp->values);
    for (const std::vector<double>& table : warp->tables) check(table);
  }
}

}  // namespace

bool is_increasing(const std::vector<double>& values) {
  return std::adjacent_find(values.begin(), values.end(), std::greater_equal<>()) == values.end();
}

void check_count(Index count, Index limit, const std::string& subject, const char* things) {
  if (count > limit)
    throw Invalid(subject + " has more than " + std::to_string(limit) + " " + things);
}

Part checked_forest(const Forest& forest) {
  check_sizes(forest);
  check_shape(forest);
  require(all(forest.threshold, [](double value) { return value == value; }), "a threshold is NaN");
  require(all(forest.value, [](double value) { return std::fabs(value) <= kMaxMagnitude; }),
          "a leaf is not finite, or exceeds 1e+150");
  require(all(forest.missing, [](int rule) { return rule <= kZeroRight; }),
          "a split has an unknown rule for missing values");
  double reach = 0;
  for (Index leaf = 0; leaf < forest.value.size; ++leaf) reach += std::fabs(forest.value[leaf]);
  return {std::nullopt, forest, inputs_needed(forest.feature), reach};
}

std::vector<double> check_trunk(const Trunk& trunk) {
  const auto check_width = [](Index width) {
    if (width < 1 || width > kMaxWidth)
      throw Invalid("a layer of a trunk is empty, or wider than " + std::to_string(kMaxWidth));
  };
  check_width(trunk.feature.size);
  for (const Layer& layer : trunk.layers) check_width(layer.biases.size);
  check_numbers(trunk.centre, trunk.feature.size, "centre");
  check_numbers(trunk.slope, trunk.feature.size, "slope");
  require(all(trunk.centre, [](double centre) { return std::fabs(centre) <= kMaxMagnitude; }) &&
              all(trunk.slope, [](double slope) { return slope > 0; }),
          "a ramp does not rise, or its centre exceeds 1e+150");

  std::vector<double> reach(trunk.feature.size, 1);
  for (const Layer& layer : trunk.layers) {
    require(layer.n_inputs == length(reach), "a network's weight has the wrong shape");
    check_numbers(layer.weights, layer.biases.size * layer.n_inputs, "weight");
    check_numbers(layer.biases, layer.biases.size, "bias");
    std::vector<double> next(layer.biases.size);
    for (Index unit = 0; unit < length(next); ++unit) {
      for (Index input = 0; input < layer.n_inputs; ++input)
        next[unit] += std::fabs(layer.weights[layer.n_inputs * unit + input]) * reach[input];
      next[unit] += std::fabs(layer.biases[unit]);
      check_activation(next[unit]);
    }
    reach = std::move(next);
  }
  return reach;
}

Part checked_network(const Network& network, const Trunk& trunk,
                     const std::vector<double>& trunk_reach) {
  check_numbers(network.shift, length(trunk_reach), "shift");
  check_numbers(network.weight, length(trunk_reach), "weight");
  double reach = 0;
  for (Index unit = 0; unit < length(trunk_reach); ++unit) {
    const double shifted = trunk_reach[unit] + std::fabs(network.shift[unit]);
    check_activation(shifted);
    reach += std::fabs(network.weight[unit]) * shifted;
  }
  check_activation(reach);
  return {network, {}, inputs_needed(trunk.feature), reach};
}

void check_stage(const Stage& stage, Index n_inputs, const std::vector<double>& alphas) {
  const auto check = [&](bool holds, const char* before, const char* after) {
    check_that(holds, before, stage, after);
  };
  check(stage.low < stage.high, "the bounds of ", " are out of order; low must be less than high");
  check(!stage.step || *stage.step > 0, "the step of ", " is not positive");
  check(stage.trunks.empty() || !stage.routes_missing, "the networks of ",
        " cannot route missing values");
  check(stage.margins[0] >= 0 && stage.margins[1] >= 0, "the margins of ",
        " are not two distances");
  for (const Part& part : stage.parts)
    check(part.n_inputs <= n_inputs, "a part of ", " reads an input that it lacks");
  if (const auto bits = stage.mantissa)
    check(stage.step && stage.origin == 0 && *bits >= 1 && *bits <= 52, "the mantissa of ",
          " needs a step, an origin of 0, and 1 to 52 bits");
  check_warps(stage);
  check_atoms(stage);
  check_tails(stage, alphas);
  for (const Side* side : {&stage.sim, &stage.data}) {
    check_reach(*side, stage);
    check_edges(*side, stage);
    check_limits(*side, stage);
  }
}

Circle checked_circle(Circle circle) {
  const double end = circle.seam + circle.period;
  require(-kMaxMagnitude <= circle.seam && circle.seam < end && end <= kMaxMagnitude,
          "a period is not positive, or too large");
  return circle;
}

void check_alphas(const std::vector<double>& alphas) {
  double previous = 0;
  for (const double alpha : alphas) {
    require(previous < alpha && alpha < 1, "the alphas are not increasing between 0 and 1");
    previous = alpha;
  }
}

}  // namespace pyqmap::model
