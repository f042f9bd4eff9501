// The loops that make, merge and thin quantile summaries. What to spend, and when, is Python's.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// The bounds on a value's ranks in two sets of values together.
struct Added {
  Rank operator()(Rank p, Rank q) const {
    return {p.least_at + q.least_at, p.least_up_to + q.least_up_to, p.most_below + q.most_below};
  }
};

// The tighter of two bounds on a value's ranks in one set of values.
struct Tightened {
  Rank operator()(Rank p, Rank q) const {
    return {greater(p.least_at, q.least_at), greater(p.least_up_to, q.least_up_to),
            lesser(p.most_below, q.most_below)};
  }
};

// What a summary knows of a value that is `present` at the entry `next`, or else comes just before
// it. There are entries on both sides. Whether it is present is a coin's toss, so nothing branches.
inline Rank inner_bounds(const Rank* ranks, size_t next, bool present) {
  const uint64_t at = load<uint64_t>(&ranks[next].least_at) & -uint64_t{present};
  return {load<double>(&at), ranks[next + present - 1].least_up_to, ranks[next].most_below};
}

// The same for any value.
inline Rank bounds(const Summary& side, size_t next, bool present) {
  if (next == side.values.size) {
    const double total = side.ranks[next - 1].least_up_to;
    return {0, total, total};
  }
  if (!next && !present) return {0, 0, side.ranks[0].most_below};
  return inner_bounds(side.ranks, next, present);
}

// An entry for each value of either side, which combines the bounds of both. Neither is empty.
template <class T, class Combine>
size_t merge_entries(Summary first, Summary second, Summary out, Combine combine) {
  const T* a = static_cast<const T*>(first.values.data);
  const T* b = static_cast<const T*>(second.values.data);
  T* values = static_cast<T*>(out.values.data);
  const size_t a_size = first.values.size, b_size = second.values.size;
  size_t i = 0, j = 0, size = 0;
  while (i < a_size || j < b_size) {
    const T x = i < a_size ? a[i] : b[j];
    const T y = j < b_size ? b[j] : a[i];
    const bool in_a = i < a_size && !(y < x);
    const bool in_b = j < b_size && !(x < y);
    values[size] = lesser(x, y);
    out.ranks[size++] = combine(bounds(first, i, in_a), bounds(second, j, in_b));
    i += in_a;
    j += in_b;
    if (!i || !j) continue;
    while (i < a_size && j < b_size) {
      const bool from_a = !(b[j] < a[i]);
      const bool from_b = !(a[i] < b[j]);
      values[size] = lesser(a[i], b[j]);
      out.ranks[size++] =
          combine(inner_bounds(first.ranks, i, from_a), inner_bounds(second.ranks, j, from_b));
      i += from_a;
      j += from_b;
    }
  }
  return size;
}

// Writes the positions of the values below `low` or above `high`, and returns their number.
template <class T>
size_t positions_outside(const T* values, size_t size, T low, T high, int64_t* positions) {
  const Vector<T> lows = Vector<T>{} + low;
  const Vector<T> highs = Vector<T>{} + high;
  size_t count = 0;
  size_t start = 0;
  for (; start + 64 <= size; start += 64) {
    uint64_t outside = 0;
#pragma GCC unroll 32
    for (size_t i = 0; i < 64; i += kLanes<T>) {
      const auto x = load<Vector<T>>(values + start + i);
      outside |= uint64_t{lane_signs((x < lows) | (x > highs))} << i;
    }
    // Few values are outside, so one position is written unasked, and counted if it is one.
    do {
      positions[count] = start + __builtin_ctzll(outside | uint64_t{1} << 63);
      count += outside != 0;
      outside &= outside - 1;
    } while (outside);
  }
  for (; start < size; ++start) {
    if (values[start] < low || values[start] > high) positions[count++] = start;
  }
  return count;
}

// The widest gap after the rank `up_to` that is no more than `absolute` plus the fraction
// `relative` of the weight below the gap, and no more than the same of the weight above it.
class GapLimit {
 public:
  GapLimit(double absolute, double relative, double total)
      : absolute_(absolute), relative_(relative), shrink_(1 / (1 + relative)), total_(total) {}

  double after(double up_to) const {
    if (!relative_) return absolute_;
    const double from_below = absolute_ + relative_ * up_to;
    const double from_above = (absolute_ + relative_ * (total_ - up_to)) * shrink_;
    return lesser(from_below, from_above);
  }

 private:
  const double absolute_, relative_, shrink_, total_;
};

// Picks the first of these sorted values, the last, and as few between as the limit allows.
// Returns the number of entries, or 0 if `out` has no room for them.
template <class T>
size_t summarise_run(const T* ordered, size_t size, double absolute, double relative, Summary out) {
  const GapLimit limit(absolute, relative, size);
  T* values = static_cast<T*>(out.values.data);
  size_t count = 0;
  for (int64_t position = 0, last = size - 1;;) {
    if (!count || values[count - 1] < ordered[position]) {
      if (count == out.values.size) return 0;
      values[count] = ordered[position] + 0;  // turns -0.0 into 0.0
      out.ranks[count++].most_below = position;
    }
    const double up_to = position + 1;
    Rank& rank = out.ranks[count - 1];
    rank.least_up_to = up_to;
    rank.least_at = up_to - rank.most_below;
    if (position == last) return count;
    position = lesser(position + 1 + int64_t(limit.after(up_to)), last);
  }
}

// Keeps both ends and the fewest entries between them that open no gap beyond the limit.
size_t prune_summary(const Rank* ranks, size_t size, double absolute, double relative,
                     int64_t* kept) {
  if (!size) return 0;
  const GapLimit limit(absolute, relative, ranks[size - 1].least_up_to);
  const auto reach_of = [&](size_t i) {
    return ranks[i].least_up_to + limit.after(ranks[i].least_up_to);
  };
  size_t count = 0;
  kept[count++] = 0;
  double reach = reach_of(0);
  for (size_t i = 1; i + 1 < size; ++i) {
    if (ranks[i + 1].most_below > reach) {
      kept[count++] = i;
      reach = reach_of(i);
    }
  }
  if (size > 1) kept[count++] = size - 1;
  return count;
}

}  // namespace
}  // namespace ogive
