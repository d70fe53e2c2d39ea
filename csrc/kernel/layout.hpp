// What the kernels read: a Plan, which csrc/plan lays out from a checked model.
// docs/architecture.md explains the design.
#pragma once

#include <cstddef>

#include "../limits.hpp"

// Inlines a function at every call. The member functions in this file need that, or the linker
// could choose an AVX-512 copy of one for every caller: see common.hpp.
#ifdef _MSC_VER
#define PYQMAP_INLINE __forceinline
#else
#define PYQMAP_INLINE inline __attribute__((always_inline))
#endif

namespace pyqmap {

constexpr Index kRowBytes = 64;          // a row holds one bit for each event of a block
constexpr Index kBlock = 8 * kRowBytes;  // event i of a block is bit i / 64 of byte i % 64
constexpr Index kTreeLanes = 128;        // trees side by side, for one event
constexpr Index kMaxGroveTrees = 256;
constexpr Index kMaxLanes = 8;    // doubles in a vector
constexpr Index kPermuted = 16;   // numbers of a LevelTable that may be read at once, from any row
constexpr Index kUnitGroup = 32;  // zeros pad a network's layer to a multiple of this

// Where a split sends a missing value. The last two also count |value| <= kZeroBand as one.
enum Missing : std::uint8_t { kAsZero, kNanLeft, kNanRight, kZeroLeft, kZeroRight };
constexpr double kZeroBand = 1e-35f;

// Points on one input's axis. An event's rank is the number of points below its value, or
// n_points + 1 for NaN. See kernel/ranks.hpp for the buckets.
struct Ranking {
  Index n_points;        // 0 if no forest reads the input, or an earlier stage's ranks serve
  const double* points;  // increasing, and then two infinities
  double offset, low, high;
  Index shift, n_buckets;        // `shift` leaves a position
  const std::uint32_t* buckets;  // NaN is in n_buckets + 1
  Index row_length;
  const std::uint16_t* offsets;  // [row_length * rank + place]: see kernel/lookups.hpp
};

// The splits of a grove that share an input and a rule for missing values. An event's row is
// first_row plus the number of their distinct thresholds below its value.
struct Column {
  Index input;
  Index first_row;
  Index last_row;
  const std::uint16_t* row_of_rank;
  Index steps;               // of bisection after row_of_rank, where the ranking lacks thresholds
  const double* thresholds;  // [row - first_row], padded with infinity
  double zero_band;          // values this close to zero are missing; negative if none are
  Index missing_row;
};

// sets[result] = rows[row] ? sets[lower] : sets[upper]. Sets are offsets in units of 8 bytes.
// Two loads of two fields each are faster than one load of all four, and than four loads.
struct Split {
  std::uint32_t row_lower;  // the first of each pair is in the low 16 bits
  std::uint32_t upper_result;
};

// A grove's layout for blocks of events: see kernel/forest_block.hpp.
struct Sliced {
  Index planes;  // a segment has 2^planes - 1 splits
  Index n_bundles;
  const std::int32_t* bundle_segments;
  const Split* splits;
  const std::uint32_t* tables;  // [32 * segment + code]
  // [128 * segment + 32 * byte + code]. An entry from code 16 on is XORed with the one 16 before.
  const std::uint8_t* table_bytes;
};

// A grove's layout for single events: see kernel/forest_event.hpp.
struct TreeLanes {
  Index n_columns;
  const Column* columns;  // the grove's own, or the same for many groves
  Index n_steps;
  Index n_fields;    // 3, or 2 where a split's first leaf shares a byte with its piece
  Index leaf_shift;  // how many bits the piece then takes, and else 0
  int leaf_offset;  // added to leaves, which compare as signed bytes: 128, or 0 if they fit without
  const std::uint8_t* splits;   // for each kTreeLanes trees: [step][room, piece, first leaf][tree]
  const std::uint32_t* leaves;  // for each kTreeLanes trees: [leaf][tree]
};

// The structs of a table, down to `AxisPair`: see kernel/lookups.hpp.
struct Step {
  std::uint16_t rank, rise;  // above this rank, the offset is so much more, modulo 65536
};

struct Axis {
  Index input;
  Index n_steps;  // 0 if there are many
  const Step* steps;
  const std::uint16_t* offset_of_rank;  // null where steps or `by_rank` serve
};

// The sum of some trees, as a table for batches.
struct Lookup {
  Index n_axes;
  const Axis* axes;
  bool by_rank;  // whether the offset along the first axis is first_stride * rank
  std::uint16_t first_stride;
  const std::uint32_t* cells;
};

// Two axes of a table for single events. An odd axis is paired with the place 0.
struct AxisPair {
  const std::uint32_t* cells;  // null unless these are the table's last axes
  std::uint32_t places[2];     // in the rows of `Ranking::offsets`
  std::uint8_t inputs[2];
};

// Up to kMaxGroveTrees trees whose leaves are whole multiples of `unit`. Their sum fits 32 bits,
// so it is the same in any order, and every layout gives the same bits.
struct Grove {
  double unit;
  Index n_lookups, n_pairs;
  const Lookup* lookups;
  const AxisPair* pairs;            // of the same tables
  Index n_trees;                    // that are in no lookup. All that follows is about these.
  const std::int32_t* tree_leaves;  // this and the next six are set only if the trees are walked
  const std::uint8_t* feature;
  const double* threshold;
  const std::uint8_t* missing;
  const std::int32_t* left_leaves;
  const std::int32_t* right_leaves;
  const std::uint32_t* leaves;
  Index n_columns;
  const Column* columns;
  const Sliced* sliced;  // null if a tree is too large, and then the trees are walked
  TreeLanes lanes;       // single events walk the trees if its `splits` are null
};

// The structs of a network, down to `Head`: see kernel/network.hpp.
struct RampRun {
  Index input, end;  // the ramps from the last run's end up to this one read that input
};

struct Ramps {
  Index n_runs;
  const RampRun* runs;
  const double *centres, *slopes;  // kMaxLanes zeros follow them
};

struct Layer {
  Index n_inputs, n_outputs;
  const float* weights;  // [n_outputs * input + output]
  const float* biases;
};

enum SideFlags : int { kNoSide = 0, kSim = 1, kData = 2 };

struct Trunk {
  Ramps ramps;  // one for each input of the first layer
  Index n_layers;
  const Layer* layers;
  Index offset;       // of its numbers among an event's hidden values
  int sides;          // that read it: kSim, kData or both
  bool is_rectified;  // once for all its heads, since none has a shift
};

struct Head {
  Index offset, width;
  const float* shift;  // null if the trunk is rectified
  const float* weight;
};

// A network's head or, if that is null, a forest.
struct Part {
  const Head* head;
  double bias;
  Index n_groves;
  const Grove* groves;
};

// Evaluate a part into a slot. A `shared` job of the data side repeats one that the simulated
// side runs at the same point, so it is skipped when the two run together.
struct Job {
  Part part;
  Index slot;
  bool shared;
};

// A `kept` slot was filled for every event of a chunk. Any other holds just the events at hand.
struct Term {
  Index slot;
  bool kept;
  double coefficient;
};

enum Link : Index { kIdentity, kExp, kLogistic };

// Run the jobs, then take link(bias + sum of coefficient * slot). A side's location comes first,
// and its jobs fill the slots that several sums read.
struct Sum {
  Index n_jobs;
  const Job* jobs;
  Index n_terms;
  const Term* terms;
  double bias;
  Link link;
};

struct Tail {
  Index n_knots;  // 0 if there is no tail
  const double* knots;
  double least_width;
  Sum stretch;
};

// Levels that differ only in their numbers: see kernel/in_place.hpp.
struct LevelTable {
  Index n_nodes, n_terms;
  const Term* terms;      // for their slots, which are kept
  const double* numbers;  // [n_nodes * k + node]: the biases, and then each term's coefficients
};

// The quantiles on either side of an event, or any other range.
template <class T>
struct BracketOf {
  T lower, upper;
};
using Bracket = BracketOf<double>;

// What shows that an event's levels do not cross: see kernel/ordered.hpp. The sums of two
// neighbouring levels are at least least_gap * (1 - the sum over terms of narrowing * slot) apart,
// with the `lower` narrowing for a negative slot and the `upper` one for a positive slot.
struct LevelOrder {
  LevelTable table;  // with level j in the place of node j + 1, and the outermost levels repeated
  double least_gap;  // 0 if the levels are not known to rise
  const Bracket* narrowing;
  const float* rough;  // [kMaxOrderLevels * k + level]: the table's numbers, and then NaN
};
constexpr Index kMaxOrderLevels = 128, kMaxOrderTerms = 8;
constexpr double kOrderMargin = 1e-10;  // a share of a number that is far above its rounding

// A broken line from values to places, which each event mixes from tables: see kernel/warp.hpp.
struct Warp {
  Index n_tables;  // 0 if there is no warp
  Index n_values;
  const double* values;
  const double* places;  // [n_values * table + value]
  const Sum* weights;
};

// Arrays of two have an entry for the low end and one for the high end.
struct Side {
  Sum location, scale;
  const Sum *levels, *shares;
  Link link;  // a quantile is offset + factor * link(location + scale * level)
  double offset, factor;
  Bracket support;         // of the continuum's values; infinite where there is no bound
  Bracket place_bounds;    // quantiles are clipped to these: the support, unless there is a warp
  double least, greatest;  // the outermost results of a target with a step
  Bracket limits;          // of a value that is moved to this side; infinite where there is none
  double scales_from;      // see beyond.hpp; infinite unless the target is positive
  double far_factor;
  Tail tails[2];
  double bends[2];  // between the first two levels, and below `last_level`
  Index last_level;
  Warp warp;
  LevelTable table;  // if the plan searches in place
  LevelOrder order;
};

struct Atom {
  double value, as_float32;
  double crossing;  // the value of the continuum at which it lies
};

// The interval of a periodic variable. The period is 0 for any other variable.
struct Circle {
  double seam, period;
};

// A control whose values are the codes from 0 to n_labels - 1.
struct Category {
  Index input;
  double n_labels;
};

// The values that a target with a step can take: see kernel/grid.hpp.
struct Grid {
  double step;                            // 0 without a step
  double origin, numerator, denominator;  // the grid is origin + k * numerator / denominator
  double precision;  // a mantissa's last bit over its first, or 0 for an even grid
};

// The structs of a frame, down to `Frame`: see kernel/frame.hpp.
struct Order {
  Index input;
  double sign;  // 1 if the target is at least the input, and -1 if it is at most
};

struct Sentinel {
  Index input;
  double value, as_float32;
};

struct CodedAtom {
  double value, as_float32, code;
};

struct Line {
  Index input, n_points;
  const double *points, *values;
};

struct Centre {
  double start, offset;
  Index n_lines;
  const Line* lines;
};

// Its grid is that of the target's own column. `low` and `high` are that column's bounds, or a
// fixed far end. An input of -1 is none.
struct Frame : Grid {
  Index own_input, subtracted, far_input;
  bool transforms, is_fraction, has_equality;
  double low, high, sign, far, stand_in, tolerance;
  Bracket limits;  // the data's; infinite where there is none
  Index n_coded, n_orders, n_sentinels;
  const CodedAtom* coded;
  const Order* orders;
  const Sentinel* sentinels;
  Circle circle;
  Centre centres[2];  // of the simulation and of the data
};

// What a result must keep when it is cast to float32.
struct ResultRange {
  double low, high;
  Index n_atoms;
  const double* atoms;
};

// The values of an input from `low` to `high` are read as `at`: see kernel/beyond.hpp.
struct Border {
  Index input;
  double low, high, at;
  double first_above;  // the least number that is above all values beyond this border
  Index n_distances;
  const double* distances;
};

// An input has the plan's borders from `begin` to `end`. No value from one end of `inside` to the
// other is beyond any of them, or above `scales_from`.
struct InputBorders {
  Index begin, end;
  double scales_from;
  Bracket inside;
};

// Tables over the distances from one of the plan's borders. Arrays of two are for the two sides.
struct Trend {
  Index border;
  const double *shifts[2], *scales[2], *odds[2], *doubts;
  bool is_passed_on;
};

struct Stage : Grid {
  Index n_inputs;  // and the index of the stage's own target among the map's inputs
  Index n_categories;
  const Category* categories;
  const Ranking* rankings;
  Index n_trunks;
  const Trunk* trunks;
  Index n_hidden;
  Side sim, data;
  // alphas[below] and alphas[below + 1] lie on either side of an event that has `below` levels at
  // or below it. Each knot of the low tail above the event lowers `below` past 0, and each of the
  // high tail at or below it raises `below` past n_levels. The outermost alphas are 0 and 1.
  const double* alphas;
  double low, high;   // values beyond these come back unchanged
  double margins[2];  // from the outermost quantile to the alpha 0 or 1, where there is no bound
  Index n_atoms;
  const Atom* atoms;
  Index first_inner, first_high;  // atoms are low before first_inner, high from first_high
  const Bracket* segments;        // [k]: the results of the continuum that have k atoms below them
  const Frame* frame;             // null if the stage works on the target itself
  ResultRange result_range;
  Index n_trends;
  const Trend* trends;
  std::uint64_t salt;
  bool routes_missing, atoms_between_cells;
};

// A step of the search: level `mid` lies between levels `lo` and `hi`, which start at -1 and
// n_levels. Once the search has ended, `hi` levels lie at or below the event, and `mid` stays the
// last level that was evaluated.
struct Node {
  Index lo, mid, hi;
  PYQMAP_INLINE bool has_ended() const { return hi - lo == 1; }
};

// The root is node 1, and the children of node k are 2k on the left and 2k + 1 on the right. The
// children of a node that has ended repeat it, so that every path takes the same number of steps.
struct SearchTree {
  Index n_paths;  // a power of two; the paths end at the nodes from n_paths up to twice that
  const Node* nodes;
  const double* alpha_of_node;  // of its level `mid`
};

struct Plan {
  Index n_controls;
  Index n_stages;
  const Stage* stages;
  const Circle* circles;  // for each input; null if none is periodic
  const Border* borders;
  const InputBorders* input_borders;  // for each input; null if no event can be beyond the rows
  Index n_levels;
  SearchTree tree;
  bool searches_in_place;  // whether every side has a LevelTable
  Index n_slots;           // this and the next five are the most that any stage or grove needs
  Index n_atoms;
  Index n_tables;
  Index n_hidden;
  Index n_rows;
  Index n_leaf_sets;
  Index chunk_length;  // how many events are best mapped at once
  bool has_many_trees, has_frames, inverted, is_identity;
};

// Events in columns. Without keys, draws hash the inputs.
struct Events {
  Index size;
  const double* inputs;  // [size * input + event]: controls, then targets
  Index n_keys;
  const std::uint64_t* keys;  // [key_stride * key + event]
  Index key_stride = size;
  const std::uint32_t* key_rows = nullptr;  // where each event has its keys, if not in order

  PYQMAP_INLINE const double* values_of(Index input) const { return inputs + size * input; }
};

// Where the events lie on the simulated side of one stage. Maps that have that side in common need
// find it only once: the first fills these arrays, and the others read them. Each has room for the
// events up to a multiple of kMaxGroup.
struct Placement {
  double *lower, *upper;  // each event's bracket; null if no other map has this side
  double* place;          // its place, if the side has a warp
  std::int16_t* below;
  bool is_known;  // whether they have been filled
};
constexpr Index kMaxGroup = 32;

// The kernels for one instruction set. They keep no state, so any number of threads may call them.
struct Kernels {
  const char* name;
  Index few_events;  // with many trees, fewer than this are faster to map singly
  // How much `workspace` the next three need.
  std::size_t (*workspace_bytes)(const Plan&, Index n_events);
  // out[size * stage + event]. There is a `Placement` for each stage, or none.
  void (*map_events)(const Plan&, const Events&, bool nearest, const Placement*, void* workspace,
                     double* out);
  void (*cdf)(const Plan&, const Events&, bool data_side, void* workspace, double* out);
  // out[n_levels * (size * stage + event) + level]
  void (*quantiles)(const Plan&, const Events&, bool data_side, void* workspace, double* out);
  // The same results as map_events, one event at a time and without a workspace.
  void (*map_singly)(const Plan*, Index size, const double* inputs, Index n_keys,
                     const std::uint64_t* keys, Index nearest, double* out);
  // q[n_levels * event + level]. The tree is over n_levels, and needs no alphas.
  void (*match)(const SearchTree&, Index size, const double* y, const double* q_sim,
                const double* q_data, bool nearest, double* out);
};

// The kernels that this CPU can run, fastest first; null past the last.
const Kernels* supported_kernels(int index);

}  // namespace pyqmap
