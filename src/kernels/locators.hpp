// Locators turn a batch of values into slots. Arithmetic only guesses; a comparison decides.
//
// Each guess is a monotone function of the value, and is tried on the thresholds themselves
// before use. So what holds for the thresholds holds for every value, however it rounds.
#pragma once

#include "rulers.hpp"

namespace ogive {
namespace {

// For evenly spaced thresholds. Only vectors with a value next to a threshold look one up.
template <class T>
struct EvenLocator {
  using R = Real<T>;

  explicit EvenLocator(const Thresholds<T>& thresholds)
      : at(thresholds.at), ruler(at[0], (at - 1)[thresholds.size], thresholds.size - 1) {
    if (!thresholds.size || !ruler.usable) return;
    Vector<R> expected{}, worst{};
    for (size_t lane = 0; lane < kLanes<T>; ++lane) expected[lane] = R(lane);
    for (size_t i = 0; i < thresholds.size; i += kLanes<T>, expected += R(kLanes<T>)) {
      const Vector<R> position = ruler.position(as_reals<T>(load<Vector<T>>(at + i)));
      const Vector<R> miss = expected < R(thresholds.size) ? position - expected : Vector<R>{};
      worst = greater(worst, greater(miss, -miss));
    }
    constexpr R rounding = std::numeric_limits<R>::epsilon();
    tolerance = 0;
    for (size_t lane = 0; lane < kLanes<T>; ++lane) tolerance = greater(tolerance, +worst[lane]);
    tolerance += R(thresholds.size + 2) * rounding;  // covers the addition in operator()
  }
  // Narrow bins of integers are uneven by their rounding, and a table has no doubts about those.
  bool usable() const { return tolerance < R(kIsFloat<T> ? 0.25 : 0.002); }

  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    const Ruler<R> local = ruler;
    const R under = 1 - tolerance, over = 1 + tolerance;
    const T* below = at - 1;
    const auto settle = [&](size_t i) {
      const auto beneath = load<Vector<T>>(values + i) < gather<Vector<T>>(below, slots + i);
      store(slots + i, load<Indices<T>>(slots + i) + __builtin_convertvector(beneath, Indices<T>));
    };
    if (busy_batches) {
      --busy_batches;
      for (size_t i = 0; i < size; i += kLanes<T>) {
        const Vector<R> position = local.position(as_reals<T>(load<Vector<T>>(values + i)));
        store(slots + i, __builtin_convertvector(position + over, Indices<T>));
      }
      for (size_t i = 0; i < size; i += kLanes<T>) settle(i);
      return;
    }
    size_t doubts = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < size; i += kLanes<T>) {
      const Vector<R> position = local.position(as_reals<T>(load<Vector<T>>(values + i)));
      const auto most = __builtin_convertvector(position + over, Indices<T>);
      store(slots + i, most);
      if (__builtin_expect(any(__builtin_convertvector(position + under, Indices<T>) - most), 0)) {
        settle(i), ++doubts;
      }
    }
    if (doubts > kBatch / kLanes<T> / 5) busy_batches = 32;
  }

  const T* at;
  Ruler<R> ruler;
  R tolerance = 1;
  // Where much of the data is on thresholds, looking up every one is cheaper than asking.
  mutable unsigned busy_batches = 0;
};

// For any thresholds. A value's mark is its cell, followed by `fine_bits` of its place in the cell.
// The cell's entry is the first slot there, followed by bits that carry into the slot just when the
// place is past the cell's threshold. If the places are equal, a comparison decides. Values in
// cells crowded with several thresholds go on to a binary search, all in step.
template <class T, class Marks>
struct TableLocator {
  static constexpr int32_t kCrowded = INT32_MIN;

  TableLocator(const Thresholds<T>& thresholds, const Marks& ruler, unsigned fine_bits)
      : at(thresholds.at),
        last(thresholds.size),
        fine_bits(fine_bits),
        ruler(ruler),
        table(ruler.cells) {
    const int32_t fine = (1 << fine_bits) - 1;
    int32_t filled = 0, inside = 0;
    Indices<T> marks{};
    for (int32_t slot = 0; slot < last; ++slot) {
      if (slot % kLanes<T> == 0) marks = ruler.mark(load<Vector<T>>(at + slot));
      const int32_t mark = marks[slot % kLanes<T>], cell = mark >> fine_bits;
      if (cell < filled) {
        table[cell] = (table[cell] & ~fine) | kCrowded;
        ++crowded;
        if (++inside > 2 * first_step) first_step *= 2;
        continue;
      }
      while (filled < cell) table[filled++] = slot << fine_bits;
      table[filled++] = (slot << fine_bits) + (~mark & fine), inside = 1;
    }
    while (size_t(filled) + 1 < ruler.cells) table[filled++] = last << fine_bits;
    table[filled] = (last + 1) << fine_bits;
    thresholds.pad(lesser<size_t>(2 * first_step, last));
  }

  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    const Marks local = ruler;
    const T* thresholds = at;
    const int32_t *entries = table, bits = fine_bits, fine = (1 << bits) - 1;
    alignas(64) int32_t sums[kBatch];
    for (size_t i = 0; i < size; i += kLanes<T>) {
      const Indices<T> mark = local.mark(load<Vector<T>>(values + i));
      store(slots + i, mark >> bits), store(sums + i, mark & fine);
    }
    for (size_t i = 0; i < size; i += kLanes<T>) {
      store(sums + i, load<Indices<T>>(sums + i) + gather<Indices<T>>(entries, slots + i));
    }
    // Moves a vector of slots on by `step`, in the lanes whose value has come that far.
    const auto advance = [=, last = last](size_t i, int32_t step) {
      const auto ahead = gather<Vector<T>>(thresholds + step - 1, slots + i);
      const auto past = __builtin_convertvector(load<Vector<T>>(values + i) >= ahead, Indices<T>);
      const auto moved = load<Indices<T>>(slots + i) + (past & step);
      // No padding exceeds the highest integer, so that value has to be held back.
      store(slots + i, kIsFloat<T> ? moved : lesser(moved, Indices<T>{} + last));
    };
    // Which vectors need more is a coin's toss, so they are listed without a branch.
    uint32_t unsettled[kBatch / kLanes<T>];
    size_t doubtful = 0, count = 0;
    for (size_t i = 0; i < size; i += kLanes<T>) {
      const auto sum = load<Indices<T>>(sums + i);
      store(slots + i, (sum & ~kCrowded) >> bits);
      unsettled[doubtful] = i;
      doubtful += any(((~sum & fine) - 1) | sum);
    }
    for (size_t k = 0; k < doubtful; ++k) {
      const size_t i = unsettled[k];
      advance(i, 1);
      unsettled[count] = i;
      count += any(load<Indices<T>>(sums + i));
    }
    for (int32_t step = first_step; step && count; step /= 2) {
      for (size_t k = 0; k < count; ++k) advance(unsettled[k], step);
    }
  }

  const T* at;
  const int32_t last;
  const unsigned fine_bits;
  const Marks ruler;
  Scratch<int32_t> table;
  int32_t first_step = 1;
  size_t crowded = 0;  // thresholds that are not the first in their cell
};

// For a handful of thresholds: compares with each.
template <class T>
struct FewLocator {
  static constexpr size_t kMost = 2 * kLanes<T> + 2;

  explicit FewLocator(const Thresholds<T>& thresholds) : at(thresholds.at), last(thresholds.size) {}

  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    constexpr size_t kChains = 4;
    for (size_t i = 0; i < size; i += kChains * kLanes<T>) {
      Vector<T> x[kChains];
      Vector<Signed<T>> slot[kChains];
      for (size_t k = 0; k < kChains; ++k) {
        x[k] = load<Vector<T>>(values + i + k * kLanes<T>);
        slot[k] = last - Vector<Signed<T>>(x[k] != x[k]);
      }
      for (Signed<T> j = 0; j < last; ++j) {
        for (size_t k = 0; k < kChains; ++k) slot[k] += Vector<Signed<T>>(x[k] < at[j]);
      }
      for (size_t k = 0; k < kChains; ++k) {
        store(slots + i + k * kLanes<T>, __builtin_convertvector(slot[k], Indices<T>));
      }
    }
  }

  const T* at;
  const Signed<T> last;
};

// Calls `use` with the locator that suits these thresholds and this many values. It may move it.
template <class T, class Use>
void with_locator(const Thresholds<T>& thresholds, size_t values, Use use) {
  const size_t size = thresholds.size;
  T first = size ? thresholds.at[0] : 0, last = size ? thresholds.at[size - 1] : 0;
  // Outermost thresholds that are far from the rest must not set the table's range.
  if (size >= 8) {
    const T inner_first = thresholds.at[2], inner_last = thresholds.at[size - 3];
    const double inner = double(inner_last) - double(inner_first);
    if (double(last) - double(first) > 2 * inner) first = inner_first, last = inner_last;
  }
  const size_t worth_filling = lesser(values + 1, size_t{1} << 21);
  const size_t steps =
      lesser(greater(8 * size, lesser(64 * size, size_t{1} << 14)) + 1, worth_filling);
  unsigned fine_bits = 12;
  while (fine_bits && (greater(size, steps) + 4) << fine_bits > size_t{1} << 30) --fine_bits;
  const auto by_bits = [&] {
    const BitRuler<T> ruler(thresholds, first, last, steps, fine_bits);
    return TableLocator<T, BitRuler<T>>(thresholds, ruler, fine_bits);
  };
  if (EvenLocator<T> even(thresholds); even.usable()) return use(even);
  if (size <= FewLocator<T>::kMost) return use(FewLocator<T>(thresholds));
  if constexpr (kIsFloat<T>) {
    if (const Ruler<T> ruler(first, last, steps, fine_bits); ruler.usable) {
      TableLocator<T, Ruler<T>> linear(thresholds, ruler, fine_bits);
      if (linear.crowded <= size / 16) return use(linear);
      auto logarithmic = by_bits();
      return logarithmic.crowded < linear.crowded ? use(logarithmic) : use(linear);
    }
  }
  use(by_bits());
}

// The slot is the leading bits of the distance from `lowest`, counted in representable values.
// The last slot takes whatever does not fit the others.
template <class T>
struct RadixLocator {
  RadixLocator(T lowest, unsigned shift, size_t last_slot)
      : lowest(lowest), shift(shift), last_slot(last_slot) {}

  static Unsigned<T> key(T x) {
    if constexpr (kIsFloat<T>) {
      x += 0;  // one key for both zeros
      const auto bits = load<Signed<T>>(&x);
      return bits < 0 ? bits ^ kHighest<Signed<T>> : bits;
    } else {
      return x;
    }
  }
  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    const Unsigned<T> base = key(lowest), last = last_slot;
    const Unsigned<T> down = shift;
    for (size_t i = 0; i < size; ++i) slots[i] = lesser((key(values[i]) - base) >> down, last);
  }

  T lowest;
  unsigned shift;
  Unsigned<T> last_slot;
};

}  // namespace
}  // namespace ogive
