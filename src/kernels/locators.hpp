// Locators turn a batch of values into slots. Arithmetic only guesses; a comparison decides.
//
// Each guess is a monotone function of the value, and is tried on the thresholds themselves
// before use. So what holds for the thresholds holds for every value, however it rounds.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// Values located at a time. Locators may read and write up to the next whole vector.
constexpr size_t kBatch = 256;

// A copy of the thresholds that may be read from -1 to 2 * size + kBatch.
template <class T>
struct Thresholds {
  explicit Thresholds(Span from) : size(from.size), memory(2 * size + kBatch + 2), at(memory + 1) {
    const T padding = kIsFloat<T> ? T(__builtin_nan("")) : kHighest<T>;
    for (size_t i = 0; i < 2 * size + kBatch + 2; ++i) memory[i] = padding;
    if (size) memcpy(at, from.data, size * sizeof(T));
  }
  const size_t size;
  const Scratch<T> memory;
  T* const at;
};

// Maps [low, high] onto `steps` steps of 2^fine_bits. What lies well outside stops at half a step,
// and NaN is a whole step above that.
template <class T>
struct Ruler {
  Ruler(T low, T high, size_t steps, unsigned fine_bits = 0) : cells(steps + 3) {
    const T step = T(1 << fine_bits), per_unit = low < high ? T(steps) * step / (high - low) : 0;
    usable = per_unit > 0 && per_unit < kHighest<T>;
    origin += low, scale += per_unit, bottom -= step / 2;
    top += (T(steps) + T(0.5)) * step, missing += (T(steps) + T(1.5)) * step;
  }
  Vector<T> position(Vector<T> x) const {
    return lesser(lesser(top, greater(bottom, (x - origin) * scale)), missing);
  }
  Indices<T> mark(Vector<T> x) const {
    return __builtin_convertvector(position(x) - 2 * bottom, Indices<T>);
  }

  Vector<T> origin{}, scale{}, bottom{}, top{}, missing{};
  size_t cells;
  bool usable;
};

// Cells of equal width in an integer, or in the bits of a float, which is close to logarithmic.
template <class T>
struct BitRuler {
  using Key = std::conditional_t<kIsFloat<T>, Signed<T>, T>;
  using Distance = Vector<Unsigned<T>>;

  BitRuler(const Thresholds<T>& thresholds, T first, T last, size_t steps, unsigned fine_bits) {
    if constexpr (kIsFloat<T>) {
      constexpr T least_normal = std::numeric_limits<T>::min();
      T least = kHighest<T>;
      for (size_t i = 0; i < thresholds.size; ++i) {
        const T size = greater(thresholds.at[i], -thresholds.at[i]);
        if (size >= least_normal) least = lesser(size, least);
      }
      negligible += load<Key>(&least) - load<Key>(&least_normal);
    }
    // One key further each way, so that what lies outside is not marked as a threshold is.
    low = greater(key(Vector<T>{} + first), Vector<Key>{} + (kLowest<Key> + 1)) - 1;
    high = lesser(key(Vector<T>{} + last), Vector<Key>{} + (kHighest<Key> - 1)) + 1;
    const uint64_t span = (Distance(high) - Distance(low))[0];
    unsigned shift = 0;
    while (span >> shift > steps) ++shift;
    down = shift - lesser(shift, fine_bits), up = fine_bits - lesser(shift, fine_bits);
    cells = (span >> shift) + 2;
    missing += Unsigned<T>((cells - 1) << fine_bits);
  }
  // Magnitudes far under every threshold's share one key, or they would take most of the cells.
  Vector<Key> key(Vector<T> x) const {
    if constexpr (kIsFloat<T>) {
      const Vector<Key> bits = Vector<Key>(x), size = bits & kHighest<Key>;
      const Vector<Key> excess = greater(size - negligible, Vector<Key>{});
      return bits < 0 ? -excess : excess;
    } else {
      return x;
    }
  }
  Indices<T> mark(Vector<T> x) const {
    Distance mark = (Distance(lesser(high, greater(low, key(x)))) - Distance(low)) >> down << up;
    if constexpr (kIsFloat<T>) mark = x == x ? mark : missing;
    return __builtin_convertvector(mark, Indices<T>);
  }

  Vector<Key> negligible{}, low, high;
  Distance missing{};
  size_t cells;
  unsigned down, up;
};

// For evenly spaced floats. Only vectors with a value next to a threshold look one up.
template <class T>
struct EvenLocator {
  explicit EvenLocator(const Thresholds<T>& thresholds)
      : at(thresholds.at), ruler(at[0], (at - 1)[thresholds.size], thresholds.size - 1) {
    if (!ruler.usable) return;
    Vector<T> expected{}, worst{};
    for (size_t lane = 0; lane < kLanes<T>; ++lane) expected[lane] = T(lane);
    for (size_t i = 0; i < thresholds.size; i += kLanes<T>, expected += T(kLanes<T>)) {
      const auto x = load<Vector<T>>(at + i);
      const Vector<T> miss = x == x ? ruler.position(x) - expected : Vector<T>{};
      worst = greater(worst, greater(miss, -miss));
    }
    constexpr T rounding = std::numeric_limits<T>::epsilon();
    tolerance = 0;
    for (size_t lane = 0; lane < kLanes<T>; ++lane) tolerance = greater(tolerance, +worst[lane]);
    tolerance += T(thresholds.size + 2) * rounding;  // covers the addition in operator()
  }
  bool usable() const { return tolerance < T(0.25); }

  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    const Ruler<T> local = ruler;
    const T under = 1 - tolerance, over = 1 + tolerance, *below = at - 1;
    const auto settle = [&](size_t i) {
      const auto beneath = load<Vector<T>>(values + i) < gather<Vector<T>>(below, slots + i);
      store(slots + i, load<Indices<T>>(slots + i) + __builtin_convertvector(beneath, Indices<T>));
    };
    if (busy_batches) {
      --busy_batches;
      for (size_t i = 0; i < size; i += kLanes<T>) {
        const Vector<T> position = local.position(load<Vector<T>>(values + i));
        store(slots + i, __builtin_convertvector(position + over, Indices<T>));
      }
      for (size_t i = 0; i < size; i += kLanes<T>) settle(i);
      return;
    }
    size_t doubts = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < size; i += kLanes<T>) {
      const Vector<T> position = local.position(load<Vector<T>>(values + i));
      const auto most = __builtin_convertvector(position + over, Indices<T>);
      store(slots + i, most);
      if (__builtin_expect(any(__builtin_convertvector(position + under, Indices<T>) - most), 0)) {
        settle(i), ++doubts;
      }
    }
    if (doubts > kBatch / kLanes<T> / 5) busy_batches = 32;
  }

  const T* at;
  Ruler<T> ruler;
  T tolerance = 1;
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
    uint32_t unsettled[kBatch / kLanes<T>];
    size_t count = 0;
    for (size_t i = 0; i < size; i += kLanes<T>) {
      const auto sum = load<Indices<T>>(sums + i);
      store(slots + i, (sum & ~kCrowded) >> bits);
      if (__builtin_expect(any(((sum & fine) == fine) | sum), 0)) {
        advance(i, 1);
        if (any(sum)) unsettled[count++] = i;
      }
    }
    for (int32_t step = first_step; step && count; step /= 2) {
      for (size_t k = 0; k < count; ++k) advance(unsettled[k], step);
    }
  }

  const T* at;
  const int32_t last;
  const unsigned fine_bits;
  const Marks ruler;
  const Scratch<int32_t> table;
  int32_t first_step = 1;
  size_t crowded = 0;  // thresholds that are not the first in their cell
};

// Calls `use` with the locator that suits these thresholds and this many values.
template <class T, class Use>
void with_locator(Span given, size_t values, Use use) {
  const Thresholds<T> thresholds(given);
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
  if constexpr (kIsFloat<T>) {
    if (const EvenLocator<T> even(thresholds); even.usable()) return use(even);
    if (const Ruler<T> ruler(first, last, steps, fine_bits); ruler.usable) {
      const TableLocator<T, Ruler<T>> linear(thresholds, ruler, fine_bits);
      if (linear.crowded <= size / 16) return use(linear);
      const auto logarithmic = by_bits();
      return logarithmic.crowded < linear.crowded ? use(logarithmic) : use(linear);
    }
  }
  use(by_bits());
}

// The slot is the leading bits of the distance from `lowest`, counted in representable values.
// The last slot takes whatever does not fit the others.
template <class T>
struct RadixLocator {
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
    const Unsigned<T> base = key(lowest);
    for (size_t i = 0; i < size; ++i)
      slots[i] = lesser((key(values[i]) - base) >> shift, last_slot);
  }

  T lowest;
  unsigned shift;
  Unsigned<T> last_slot;
};

}  // namespace
}  // namespace ogive
