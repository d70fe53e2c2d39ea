// A grove's sums for a block of 512 events, with one event in each *bit* of a row.
//
// 1. Rows. For each distinct threshold, a row marks the events above it: set each event's bit in
//    its own row, then OR every row into the one before it.
// 2. Sets. Number a tree's leaves from left to right, and let set j mark the events whose leaf is
//    j or later. A split over leaves [a, b) whose right child starts at leaf m fixes one set:
//        set[m] = (above threshold & set[a]) | set[b]
//    That is one or two instructions for a split and 512 events, whatever the shape of the tree.
//    Several trees form a bundle, whose splits are sorted by depth so that none waits for its
//    neighbour.
// 3. Codes. Up to 31 consecutive sets form a segment, in which they count in unary. XOR of the
//    sets j that have k trailing zeros gives bit k of that count's Gray code. The five bit planes
//    are transposed into one byte for each event.
// 4. Leaves. A table for each segment turns the code into a leaf. A large tree has several
//    segments, and the later ones hold differences, so that the sum is still the leaf.
//
// The including file supplies `Word`, its operations, and `add_leaves` (step 4).
#pragma once

#include "forest_event.hpp"

namespace pyqmap {
namespace {

constexpr Index kWords = kRowBytes / sizeof(Word);
constexpr Index kCodeSegments = 32;  // codes wait until this many segments can be looked up at once

struct BlockScratch {
  Word* rows;
  Word* sets;   // set 0 marks no event, and set 1 all
  Word* codes;  // as bytes: [kBlock * segment + event]
};

template <class List, class RowOf>
inline void mark_events(Word* rows, List events, Index size, RowOf row_of_event) {
  // One loop would be slower: its loads would wait for stores whose addresses are not yet known.
  std::uint32_t offsets[kBlock];
  PYQMAP_UNROLL(8)
  for (Index i = 0; i < size; ++i)
    offsets[i] = static_cast<std::uint32_t>(kRowBytes * row_of_event(events[i]));
  auto* bytes = reinterpret_cast<std::uint8_t*>(rows);
  for (Index first = 0, bit = 0; first < size; first += kRowBytes, ++bit) {
    const auto mark = static_cast<std::uint8_t>(1 << bit);
    const Index count = lesser(size - first, kRowBytes);
    PYQMAP_UNROLL(8)
    for (Index byte = 0; byte < count; ++byte) bytes[offsets[first + byte] + byte] |= mark;
  }
}

template <class List>
inline void fill_rows(const Column column, const ChunkInputs& inputs, List events, Index size,
                      Word* rows) {
  const Rank* ranks = inputs.ranks[column.input];
  const double* values = inputs.values[column.input];
  for (Index word = kWords * column.first_row; word < kWords * (column.last_row + 1); ++word)
    rows[word] = splat(0);
  if (rank_decides(column))
    mark_events(rows, events, size, [=](Index e) -> Index { return column.row_of_rank[ranks[e]]; });
  else
    mark_events(rows, events, size, [=](Index e) { return row_of(column, ranks[e], values[e]); });
  Word above[kWords];
  for (Index word = 0; word < kWords; ++word) above[word] = splat(0);
  for (Index row = column.last_row; row > column.first_row; --row)
    for (Index word = 0; word < kWords; ++word)
      rows[kWords * row + word] = above[word] = either(above[word], rows[kWords * row + word]);
}

inline void fill_set(const Split& split, const Word* rows, Word* sets) {
  const auto set = [=](std::uint64_t offset) {
    return reinterpret_cast<Word*>(reinterpret_cast<char*>(sets) + 8 * offset);
  };
  const std::uint32_t first = split.row_lower, second = split.upper_result;
  const Word *row = rows + kWords * (first & 0xffff), *lower = set(first >> 16),
             *upper = set(second & 0xffff);
  Word result[kWords];
  for (Index word = 0; word < kWords; ++word)
    result[word] = either(both(row[word], lower[word]), upper[word]);
  for (Index word = 0; word < kWords; ++word) set(second >> 16)[word] = result[word];
}

// XOR of the sets j = kFirst, 3 * kFirst, 5 * kFirst... below kEnd. `sets` starts at j = 1.
template <int kFirst, int kEnd>
inline Word gray_plane(const Word* sets) {
  Word plane = splat(0);
  for (int j = kFirst; j < kEnd; j += 2 * kFirst) plane = differ(plane, sets[kWords * (j - 1)]);
  return plane;
}

// Swap the bits of `a` outside `mask` with the bits of `b` inside it.
template <int kShift>
inline void exchange(Word& a, Word& b, Word mask) {
  const Word low = choose(mask, a, shift_left<kShift>(b));
  b = choose(mask, shift_right<kShift>(a), b);
  a = low;
}

template <int kPlanes>
inline void fill_codes(const Word* __restrict sets, Word* __restrict codes) {
  constexpr int kEnd = 1 << kPlanes;
  for (Index word = 0; word < kWords; ++word) {
    Word a = gray_plane<1, kEnd>(sets + word), b = gray_plane<2, kEnd>(sets + word);
    Word c = gray_plane<4, kEnd>(sets + word), d = gray_plane<8, kEnd>(sets + word);
    const Word e = gray_plane<16, kEnd>(sets + word);
    exchange<1>(a, b, splat(0x55));
    exchange<1>(c, d, splat(0x55));
    exchange<2>(a, c, splat(0x33));
    exchange<2>(b, d, splat(0x33));
    const auto write_code = [=](Index bit, Word nibble, Word fifth) {
      codes[kWords * bit + word] = either(both(nibble, splat(0x0f)), both(fifth, splat(0x10)));
    };
    write_code(0, a, shift_left<4>(e));
    write_code(1, b, shift_left<3>(e));
    write_code(2, c, shift_left<2>(e));
    write_code(3, d, shift_left<1>(e));
    write_code(4, shift_right<4>(a), e);
    write_code(5, shift_right<4>(b), shift_right<1>(e));
    write_code(6, shift_right<4>(c), shift_right<2>(e));
    write_code(7, shift_right<4>(d), shift_right<3>(e));
  }
}

template <int kPlanes>
void add_trees(const Sliced& sliced, Index size, const BlockScratch scratch, std::uint32_t* sums) {
  constexpr Index kSplits = (1 << kPlanes) - 1;
  const auto* codes = reinterpret_cast<const std::uint8_t*>(scratch.codes);
  const Split* splits = sliced.splits;
  Index done = 0, waiting = 0;
  for (Index bundle = 0; bundle < sliced.n_bundles; ++bundle) {
    const Index n_segments = sliced.bundle_segments[bundle];
    for (Index segment = 0; segment < n_segments; ++segment, splits += kSplits) {
      PYQMAP_UNROLL(32)
      for (Index index = 0; index < kSplits; ++index)
        fill_set(splits[index], scratch.rows, scratch.sets);
    }
    for (Index segment = 0; segment < n_segments; ++segment) {
      fill_codes<kPlanes>(scratch.sets + kWords * (2 + kSplits * segment),
                          scratch.codes + 8 * kWords * waiting);
      if (++waiting == kCodeSegments) {
        add_leaves<kPlanes>(sliced, done, waiting, codes, size, sums);
        done += waiting;
        waiting = 0;
      }
    }
  }
  if (waiting) add_leaves<kPlanes>(sliced, done, waiting, codes, size, sums);
}

// sums[i] is the sum of the grove's trees that are in no lookup, for events[i].
template <class List>
inline void trees_for_block(const Grove& grove, const ChunkInputs& inputs, List events, Index size,
                            const BlockScratch& scratch, std::uint32_t* __restrict sums) {
  if (!grove.sliced) {
    double values[kMaxInputs];
    for (Index i = 0; i < size; ++i) {
      for (Index input = 0; input < inputs.count; ++input)
        values[input] = inputs.values[input][events[i]];
      sums[i] = walk_grove(grove, values);
    }
    return;
  }
  for (Index column = 0; column < grove.n_columns; ++column)
    fill_rows(grove.columns[column], inputs, events, size, scratch.rows);
  alignas(64) std::uint32_t shuffled[kBlock] = {};
  switch (grove.sliced->planes) {
    case 2:
      add_trees<2>(*grove.sliced, size, scratch, shuffled);
      break;
    case 3:
      add_trees<3>(*grove.sliced, size, scratch, shuffled);
      break;
    case 4:
      add_trees<4>(*grove.sliced, size, scratch, shuffled);
      break;
    default:
      add_trees<5>(*grove.sliced, size, scratch, shuffled);
  }
  for (Index i = 0; i < size; i += 64)
    for (Index j = 0; j < 16; ++j)
      for (Index k = 0; k < 4; ++k) sums[i + 4 * j + k] = shuffled[i + 16 * k + j];
}

// out[i] is the forest's value for events[i].
template <class List>
inline void forest_for_events(const Part& part, const ChunkInputs& inputs, List events,
                              Index n_events, const BlockScratch& scratch, double* __restrict out) {
  for (; n_events > 0; n_events -= kSpan, events += kSpan, out += kSpan) {
    const Index size = lesser(n_events, kSpan);
    if (part.n_groves == 0) fill(out, size, part.bias);
    for (Index index = 0; index < part.n_groves; ++index) {
      const Grove& grove = part.groves[index];
      alignas(64) std::uint32_t sums[kSpan];
      static const std::uint32_t kZeros[kSpan] = {};
      List block = events;
      for (Index first = 0; grove.n_trees > 0 && first < size; first += kBlock, block += kBlock)
        trees_for_block(grove, inputs, block, lesser(size - first, kBlock), scratch, sums + first);
      const std::uint32_t* all =
          add_lookups(grove, inputs, events, size, grove.n_trees ? sums : kZeros, sums);
      const double bias = part.bias, unit = grove.unit;
      for (Index i = 0; i < size; ++i)
        out[i] = (index == 0 ? bias : out[i]) + unit * static_cast<std::int32_t>(all[i]);
    }
  }
}

}  // namespace
}  // namespace pyqmap
