#include "groves.hpp"

#include <algorithm>

namespace pyqmap {
namespace {

constexpr Index kMaxSplits = 32768;  // before a run's last tree, so that its rows fit 16 bits
constexpr double kTolerance = 1e-7;  // on the RMS rounding error, relative to the predictions

// A sum without rounding errors, kept as numbers whose bits do not overlap (Shewchuk, 1997).
class ExactSum {
 public:
  void add(double value) {
    std::size_t n_kept = 0;
    for (const double piece : pieces_) {
      const auto [sum, error] = two_sum(value, piece);
      if (error != 0) pieces_[n_kept++] = error;
      value = sum;
    }
    pieces_.resize(n_kept);
    if (value != 0) pieces_.push_back(value);
  }

  // The nearest double, and the even one of two.
  double nearest() const {
    double total = 0;
    for (std::size_t index = pieces_.size(); index--;) {
      const auto [sum, error] = two_sum(total, pieces_[index]);
      total = sum;
      if (error == 0) continue;
      // If that was a tie, the smaller pieces break it.
      const bool leans_on = index > 0 && (error < 0) == (pieces_[index - 1] < 0);
      const double neighbour = total + 2 * error;
      return leans_on && neighbour - total == 2 * error ? neighbour : total;
    }
    return total;
  }

 private:
  static std::pair<double, double> two_sum(double a, double b) {
    const double sum = a + b, from_b = sum - a;
    return {sum, (a - (sum - from_b)) + (b - from_b)};
  }

  std::vector<double> pieces_;  // from the smallest
};

// Calls visit(begin, end) with each tree's leaves.
template <class Visit>
void each_tree(model::Values<std::int32_t> tree_leaves, double* leaves, Visit visit) {
  for (Index tree = 0; tree < tree_leaves.size; leaves += tree_leaves[tree++])
    visit(leaves, leaves + tree_leaves[tree]);
}

// The size of ordinary predictions: four times the root of the summed squares of the trees' mean
// |leaf|, plus |bias|. Leaves count up to 100 times their median, and the bias up to 100 times the
// rest, so that a few huge numbers do not decide it.
double prediction_size(const model::Forest& forest, double bias, std::vector<double>& leaves) {
  std::vector<double> sizes;
  for (const double leaf : leaves)
    if (leaf != 0) sizes.push_back(std::fabs(leaf));
  if (sizes.empty()) return 0;
  const auto median = sizes.begin() + (length(sizes) - 1) / 2;
  std::nth_element(sizes.begin(), median, sizes.end());

  std::vector<double> means;
  each_tree(forest.tree_leaves, leaves.data(), [&](const double* begin, const double* end) {
    double total = 0;
    for (const double* leaf = begin; leaf < end; ++leaf)
      total += std::min(std::fabs(*leaf), 100 * *median);
    means.push_back(total / static_cast<double>(end - begin));
  });
  const double largest = *std::max_element(means.begin(), means.end());
  if (largest == 0) return 0;
  double squares = 0;
  for (const double mean : means) squares += (mean / largest) * (mean / largest);
  const double spread = 4 * largest * std::sqrt(squares);
  return spread + std::min(std::fabs(bias), 100 * spread);
}

// Rounds a run's `leaves` into one grove after another, until the error is within `tolerance`. Each
// grove is subtracted from `leaves`.
std::vector<RoundedLeaves> groves_of(const model::Forest& trees, double* leaves, double tolerance) {
  std::vector<RoundedLeaves> groves;
  while (true) {
    double above = 0, below = 0;
    each_tree(trees.tree_leaves, leaves, [&](const double* begin, const double* end) {
      const auto [least, greatest] = std::minmax_element(begin, end);
      above += std::max(*greatest, 0.0);
      below += std::max(-*least, 0.0);
    });
    if (above == 0 && below == 0) return groves;
    int exponent;  // the margin leaves room for half a unit of rounding in every tree
    std::frexp(std::max(above, below) * 1.000001, &exponent);
    const double unit = std::ldexp(1.0, std::max(exponent - 31, -1074));
    groves.push_back({unit, std::vector<std::uint32_t>(trees.value.size)});
    for (Index leaf = 0; leaf < trees.value.size; ++leaf) {
      const double multiple = std::rint(leaves[leaf] / unit);
      groves.back().multiples[leaf] = static_cast<std::uint32_t>(static_cast<Index>(multiple));
      leaves[leaf] -= multiple * unit;
    }
    if (unit * std::sqrt(static_cast<double>(trees.tree_leaves.size) / 12) <= tolerance)
      return groves;
  }
}

// The run that starts at this tree and leaf, as yet without groves.
Run run_from(const model::Forest& forest, Index first_tree, Index first_leaf) {
  const Index most_trees = std::min(forest.tree_leaves.size - first_tree, kMaxGroveTrees);
  Index n_trees = 0, n_splits = 0, most_leaves = 0;
  for (; n_trees < most_trees && n_splits < kMaxSplits; ++n_trees) {
    const Index n_leaves = forest.tree_leaves[first_tree + n_trees];
    n_splits += n_leaves - 1;
    most_leaves = std::max(most_leaves, n_leaves);
  }
  const auto splits = [&](auto values) { return values.slice(first_leaf - first_tree, n_splits); };
  return {{forest.tree_leaves.slice(first_tree, n_trees), splits(forest.feature),
           splits(forest.threshold), splits(forest.missing), splits(forest.left_leaves),
           splits(forest.right_leaves), forest.value.slice(first_leaf, n_splits + n_trees)},
          most_leaves,
          {}};
}

}  // namespace

RoundedForest rounded(const model::Forest& forest) {
  std::vector<double> leaves(forest.value.size);
  for (Index leaf = 0; leaf < forest.value.size; ++leaf) leaves[leaf] = forest.value[leaf];
  ExactSum offsets;
  each_tree(forest.tree_leaves, leaves.data(), [&](double* begin, double* end) {
    const auto [least, greatest] = std::minmax_element(begin, end);
    const double offset = std::clamp(0.0, *least, *greatest);
    for (double* leaf = begin; leaf < end; ++leaf) *leaf -= offset;
    offsets.add(offset);
  });

  RoundedForest result{offsets.nearest(), {}};
  const double tolerance = kTolerance * prediction_size(forest, result.bias, leaves);
  for (Index tree = 0, leaf = 0; tree < forest.tree_leaves.size;) {
    Run run = run_from(forest, tree, leaf);
    run.groves = groves_of(run.trees, leaves.data() + leaf, tolerance);
    tree += run.trees.tree_leaves.size;
    leaf += run.trees.value.size;
    if (!run.groves.empty()) result.runs.push_back(std::move(run));
  }
  return result;
}

SomeTrees::SomeTrees(const Run& whole, const std::vector<Index>& trees, Index n_groves) {
  const model::Forest& from = whole.trees;
  std::vector<Index> first_leaf = {0}, splits, leaves;
  for (Index tree = 0; tree < from.tree_leaves.size; ++tree)
    first_leaf.push_back(first_leaf.back() + from.tree_leaves[tree]);
  for (const Index tree : trees) {
    run.most_leaves = std::max<Index>(run.most_leaves, from.tree_leaves[tree]);
    for (Index leaf = first_leaf[tree]; leaf < first_leaf[tree + 1]; ++leaf) {
      leaves.push_back(leaf);
      if (leaf + 1 < first_leaf[tree + 1]) splits.push_back(leaf - tree);
    }
  }
  const auto taken = [&](auto values, const std::vector<Index>& indices) {
    std::vector<char>& bytes = arrays_.emplace_back();
    for (const Index index : indices)
      bytes.insert(bytes.end(), values.slice(index, 1).bytes, values.slice(index + 1, 0).bytes);
    return decltype(values){bytes.data(), length(indices)};
  };
  run.trees = {taken(from.tree_leaves, trees),  taken(from.feature, splits),
               taken(from.threshold, splits),   taken(from.missing, splits),
               taken(from.left_leaves, splits), taken(from.right_leaves, splits),
               taken(from.value, leaves)};
  for (Index index = 0; index < n_groves; ++index) {
    run.groves.push_back({whole.groves[index].unit, {}});
    for (const Index leaf : leaves)
      run.groves.back().multiples.push_back(whole.groves[index].multiples[leaf]);
  }
}

std::vector<SplitSite> split_sites(const model::Forest& trees) {
  std::vector<SplitSite> sites(trees.threshold.size);  // a parent fills in its children's
  for (Index tree = 0, split = 0; tree < trees.tree_leaves.size; ++tree)
    for (const Index end = split + trees.tree_leaves[tree] - 1; split < end; ++split) {
      SplitSite& site = sites[split];
      site.tree = tree;
      site.left = trees.left_leaves[split];
      site.right = trees.right_leaves[split];
      if (site.left > 1) sites[split + 1] = {0, site.first_leaf, 0, 0, site.depth + 1};
      if (site.right > 1)
        sites[split + site.left] = {0, site.first_leaf + site.left, 0, 0, site.depth + 1};
    }
  return sites;
}

}  // namespace pyqmap
