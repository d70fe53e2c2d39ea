// The search of a fitted map, whose levels differ only in their numbers.
//
// All forests have been evaluated before it starts, so events need no regrouping. They stay in
// their order and go in step, each with the numbers of its own level. The root is node 1, and the
// children of node k are 2k on the left and 2k + 1 on the right.
#pragma once

#include "link.hpp"
#include "side_state.hpp"

namespace pyqmap {
namespace {

// Sets `raw` to each event's quantile at its node, before the link. A negative kTerms stands for
// any.
template <Index kTerms, class Pick>
inline void unlinked_at_nodes(const SideState& state, const double* slots, Index stride, Index size,
                              Pick pick) {
  const LevelTable table = state.side->table;
  const double *location = state.location, *scale = state.scale;
  double* raw = state.raw;
  const auto slot = [=](Index term) { return slots + stride * table.terms[term].slot; };
  const double* const first_slots[] = {kTerms > 0 ? slot(0) : slots, kTerms > 1 ? slot(1) : slots};
  for (Index i = 0; i < size; i += kWidth) {
    Doubles sum = pick(table.numbers, i);
    for (Index term = 0; term < (kTerms < 0 ? table.n_terms : kTerms); ++term)
      sum += pick(table.numbers + table.n_nodes * (1 + term), i) *
             load((kTerms < 0 ? slot(term) : first_slots[term]) + i);
    store(raw + i, load(location + i) + load(scale + i) * sum);
  }
}

template <class Pick>
inline void raw_at_nodes(const SideState& state, const double* slots, Index stride, Index size,
                         Pick pick) {
  const Side& side = *state.side;
  switch (side.table.n_terms) {
    case 0:
      unlinked_at_nodes<0>(state, slots, stride, size, pick);
      break;
    case 1:
      unlinked_at_nodes<1>(state, slots, stride, size, pick);
      break;
    case 2:
      unlinked_at_nodes<2>(state, slots, stride, size, pick);
      break;
    default:
      unlinked_at_nodes<-1>(state, slots, stride, size, pick);
  }
  link_all(side.link, side.offset, side.factor, state.raw, size);
}

// The brackets of a vector of events, which the quantiles at their nodes narrow.
class Narrowing {
 public:
  explicit Narrowing(const SideState& state)
      : raw_(state.raw), lowers_(state.lower), uppers_(state.upper) {}

  Doubles quantile(Index first) {
    lower_ = load(lowers_ + first), upper_ = load(uppers_ + first);
    return quantile_ = lesser(greater(load(raw_ + first), lower_), upper_);
  }

  template <class Mask>
  void narrow(Index first, Mask right) {
    store(lowers_ + first, right ? quantile_ : lower_);
    store(uppers_ + first, right ? upper_ : quantile_);
  }

 private:
  const double* raw_;
  double *lowers_, *uppers_;
  Doubles lower_, upper_, quantile_;
};

// `decide(first)` says which events of a vector go right.
template <class Decide>
inline void descend_nodes(Index* nodes, Index size, Decide decide) {
  for (Index i = 0; i < size; i += kWidth) {
    const Indices left = 2 * load<Indices>(nodes + i);
    store(nodes + i, decide(i) ? left + 1 : left);
  }
}

// Events go right where the quantile of `sim` is at most their value, and `data` follows.
PYQMAP_ONE_COPY void step_both(const SideState& sim, const SideState& data, const double* values,
                               Index* nodes, Index size) {
  Narrowing leading(sim), following(data);
  descend_nodes(nodes, size, [&](Index i) {
    const auto right = leading.quantile(i) <= load(values + i);
    following.quantile(i);
    leading.narrow(i, right);
    following.narrow(i, right);
    return right;
  });
}

// Events go right where their quantile or, if these are given, their alpha is at most `sought`.
inline void step_one(const SideState& state, const double* alpha_of_node, const double* sought,
                     Index* nodes, Index size) {
  Narrowing brackets(state);
  descend_nodes(nodes, size, [&](Index i) {
    const Doubles quantile = brackets.quantile(i);
    const auto right =
        (alpha_of_node ? picked(alpha_of_node, nodes + i) : quantile) <= load(sought + i);
    brackets.narrow(i, right);
    return right;
  });
}

#ifdef PYQMAP_PERMUTES
inline bool fits_registers(const Side& side) {
  return side.link == kIdentity && side.table.n_nodes <= 2 * kPermuted;
}

// One side's search for a group of events, with its brackets in registers.
class Descent {
 public:
  Descent(const SideState& state, const double* slots, Index stride, Index first)
      : state_(state), slots_(slots + first), stride_(stride), first_(first) {
    fill(lower_, kVectors, repeated(state.side->low));
    fill(upper_, kVectors, repeated(state.side->high));
  }

  // The events are at the nodes from `first_node` up to twice that.
  void find_quantiles(const Indices* nodes, Index first_node) {
    const LevelTable& table = state_.side->table;
    const double* numbers = table.numbers + (first_node & kPermuted);
    for (Index i = 0; i < kVectors; ++i) quantiles[i] = permuted(numbers, nodes[i]);
    for (Index term = 0; term < table.n_terms; ++term) {
      const double* slot = slots_ + stride_ * table.terms[term].slot;
      numbers += table.n_nodes;
      for (Index i = 0; i < kVectors; ++i)
        quantiles[i] += permuted(numbers, nodes[i]) * load(slot + kWidth * i);
    }
    for (Index i = 0, at = first_; i < kVectors; ++i, at += kWidth) {
      const Doubles raw = load(state_.location + at) + load(state_.scale + at) * quantiles[i];
      quantiles[i] = lesser(greater(raw, lower_[i]), upper_[i]);
    }
    if (first_node == 1) keep(state_.middle, quantiles);
  }

  template <class Mask>
  void narrow(Index i, Mask right) {
    lower_[i] = right ? quantiles[i] : lower_[i];
    upper_[i] = right ? upper_[i] : quantiles[i];
  }

  void finish() const { keep(state_.lower, lower_), keep(state_.upper, upper_); }

  Doubles quantiles[kVectors];

 private:
  void keep(double* events, const Doubles* group) const {
    for (Index i = 0; i < kVectors; ++i) store(events + first_ + kWidth * i, group[i]);
  }

  const SideState& state_;
  const double* const slots_;
  const Index stride_, first_;
  Doubles lower_[kVectors], upper_[kVectors];
};

// All steps of `step_both` in one pass.
PYQMAP_ONE_COPY void search_in_registers(const SideState& sim, const SideState& data,
                                         const double* slots, Index stride, const double* values,
                                         Index* paths, Index size) {
  for (Index first = 0; first < size; first += kGroup) {
    Descent leading(sim, slots, stride, first), following(data, slots, stride, first);
    Indices nodes[kVectors];
    fill(nodes, kVectors, Indices{} + 1);
    for (Index first_node = 1; first_node < sim.side->table.n_nodes; first_node *= 2) {
      leading.find_quantiles(nodes, first_node);
      following.find_quantiles(nodes, first_node);
      for (Index i = 0; i < kVectors; ++i) {
        const auto right = leading.quantiles[i] <= load(values + first + kWidth * i);
        leading.narrow(i, right);
        following.narrow(i, right);
        nodes[i] = right ? 2 * nodes[i] + 1 : 2 * nodes[i];
      }
    }
    leading.finish();
    following.finish();
    for (Index i = 0; i < kVectors; ++i) store(paths + first + kWidth * i, nodes[i]);
  }
}
#endif

}  // namespace
}  // namespace pyqmap
