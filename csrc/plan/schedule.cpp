#include "schedule.hpp"

#include <map>
#include <set>

namespace pyqmap {
namespace {

// Whether each part is evaluated for every event: if a sum that all events need reads it, or if
// sums at two positions do.
std::vector<bool> kept_parts(const model::Stage& stage) {
  std::vector<bool> kept(stage.parts.size());
  std::vector<Index> last_position(stage.parts.size(), -1);
  for (const model::Side* side : {&stage.sim, &stage.data})
    for (Index position = 0; position < length(side->sums); ++position)
      for (const model::Term term : side->sums[position].terms) {
        Index& last = last_position[term.part];
        const bool for_all = position < model::kFirstLevel || position >= side->first_share;
        if (for_all || (last >= 0 && last != position)) kept[term.part] = true;
        last = position;
      }
  return kept;
}

// Gives consecutive slots to the values of parts.
class Slots {
 public:
  Slots(const model::Stage& stage, Index n_controls, Index first)
      : stage_(stage), n_controls_(n_controls), first_(first) {}

  Index end() const { return first_ + length(slots_); }
  Index of(Index part, int side) const { return slots_.at(value_of(part, side)); }

  std::vector<Job> assign(const std::set<Index>& wanted, int side, const Part* parts) {
    std::vector<Job> jobs;
    for (const Index part : wanted) {
      const auto [entry, is_new] = slots_.emplace(value_of(part, side), end());
      jobs.push_back({parts[part], entry->second, !is_new});
    }
    return jobs;
  }

 private:
  // The sides see different values of earlier targets, so only the other parts can be shared.
  std::pair<Index, int> value_of(Index part, int side) const {
    return {part, stage_.parts[part].n_inputs <= n_controls_ ? 0 : side};
  }

  const model::Stage& stage_;
  const Index n_controls_, first_;
  std::map<std::pair<Index, int>, Index> slots_;
};

}  // namespace

Schedule schedule(Arena& arena, const model::Stage& stage, const Part* parts, Index n_controls) {
  const model::Side* const sides[] = {&stage.sim, &stage.data};
  const std::vector<bool> is_kept = kept_parts(stage);
  Slots kept(stage, n_controls, 0);
  std::vector<Job> early[2];
  for (const int side : {0, 1}) {
    std::set<Index> wanted;
    for (const model::Sum& sum : sides[side]->sums)
      for (const model::Term term : sum.terms)
        if (is_kept[term.part]) wanted.insert(term.part);
    early[side] = kept.assign(wanted, side, parts);
  }

  Schedule result{{}, {}, kept.end()};
  for (Index position = 0; position < length(stage.sim.sums); ++position) {
    Slots passing(stage, n_controls, kept.end());
    for (const int side : {0, 1}) {
      const model::Sum& sum = sides[side]->sums[position];
      std::set<Index> wanted;
      for (const model::Term term : sum.terms)
        if (!is_kept[term.part]) wanted.insert(term.part);
      const std::vector<Job> jobs =
          position == model::kLocation ? early[side] : passing.assign(wanted, side, parts);
      std::vector<Term> terms;
      for (const auto [part, coefficient] : sum.terms) {
        const Slots& slots = is_kept[part] ? kept : passing;
        terms.push_back({slots.of(part, side), is_kept[part], coefficient});
      }
      std::vector<Sum>& sums_of_side = side == 0 ? result.sim : result.data;
      sums_of_side.push_back(
          {length(jobs), arena.copy(jobs), length(terms), arena.copy(terms), sum.bias, sum.link});
    }
    result.n_slots = std::max(result.n_slots, passing.end());
  }
  return result;
}

}  // namespace pyqmap
