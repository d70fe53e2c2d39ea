// What is known of each event while a stage is worked out.
//
// A *batch* holds this state and evaluates sums for it. There are two: `Chunk` for many events, and
// `SingleEvent` for one. stage.hpp is written once, for both.
#pragma once

#include "atoms.hpp"
#include "excursions.hpp"
#include "ordered.hpp"

namespace pyqmap {
namespace {

// `Storage` supplies the lane type `Lane`, the type `Inputs`, the number of events `size`,
// `is_placed`, and `Array<T, kRows>`, which is indexed by [stride * row + event].
template <class Storage>
struct StageState : Storage {
  template <class T, Index kRows = 1>
  using Array = typename Storage::template Array<T, kRows>;

  struct SideState {
    const Side* side;
    bool follows_sim;  // whether the simulated side has just run the jobs that the two share
    typename Storage::Inputs inputs;
    const float* hidden;  // [n_hidden * event + unit]
    Array<double> location, scale;
    Array<double, kMaxAtoms> shares;
    Array<double, kMaxWarpTables> weights;
    Array<double> raw, lower, upper, middle;  // see SearchArrays

    Bracket bracket(Index event) const { return {lower[event], upper[event]}; }
    SearchArrays search_arrays(Index first = 0) {
      return {side->place_bounds, raw + first, lower + first, upper + first, middle + first};
    }
  };

  // One event's numbers in an array with several rows.
  Strided of_event(const double* rows, Index event) const { return {rows + event, this->stride}; }

  // What the levels of a table read, for the events from `first` on.
  TableInputs table_inputs(const SideState& state, const LevelTable& table, Index first = 0) const {
    return {table, state.location + first, state.scale + first, slots + first, this->stride};
  }

  SideState sim, data;
  Array<double, 2 * kMaxParts> slots;  // the values of parts: see plan/schedule.hpp
  Array<double> framed;                // the target in the stage's frame, if it has one
  Array<double> at_border, stand_in;   // the same for events beyond the rows: see beyond.hpp
  Array<Carries> carries;              // and their trends
  Array<double> value;                 // the target's, dithered if there is a step
  Array<double> place;                 // of that value, on the simulated side
  Array<double> moved;                 // the result, as a place of the data and then as a value
  Array<Index> nodes;                  // its node in a search, and then the levels at or below it
  Array<std::int16_t> below;           // where the last search found it: see Stage::alphas
  // The events of the low tail are listed from the front, and those of the high one from the back.
  Array<std::uint32_t> tail_events;
  // The steps of atoms.hpp.
  Array<AmongAtoms> among;
  Array<DrawnCdf> sim_cdfs;
  Array<double, kMaxAtoms> alpha_at_atom;
  Array<Goal> goals;
};

}  // namespace
}  // namespace pyqmap
