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

// Maps [low, high] onto [0, steps]. What lies well outside stops at half a step; NaN is a whole
// step above that.
template <class T>
struct Ruler {
  Ruler(T low, T high, size_t steps) : usable(low < high), steps(steps) {
    const T per_unit = usable ? T(steps) / (high - low) : 0;
    usable = per_unit > 0 && per_unit < kHighest<T>;
    origin += low, scale += per_unit, bottom -= T(0.5);
    top += T(steps) + T(0.5), missing += T(steps) + T(1.5);
  }
  Vector<T> position(Vector<T> x) const {
    return lesser(lesser(top, greater(bottom, (x - origin) * scale)), missing);
  }
  Indices<T> cell(Vector<T> x) const {
    return __builtin_convertvector(position(x) + 1, Indices<T>);
  }
  size_t cells() const { return steps + 3; }

  bool usable;
  size_t steps;
  Vector<T> origin{}, scale{}, bottom{}, top{}, missing{};
};

// Cells of equal width in an integer, or in the bits of a float, which is close to logarithmic.
template <class T>
struct BitRuler {
  using Key = std::conditional_t<kIsFloat<T>, Signed<T>, T>;
  using Distance = Vector<Unsigned<T>>;

  BitRuler(const Thresholds<T>& thresholds, T first, T last, size_t steps) {
    if constexpr (kIsFloat<T>) {
      constexpr T least_normal = std::numeric_limits<T>::min();
      T least = kHighest<T>;
      for (size_t i = 0; i < thresholds.size; ++i) {
        const T size = greater(thresholds.at[i], -thresholds.at[i]);
        if (size >= least_normal) least = lesser(size, least);
      }
      negligible += load<Key>(&least) - load<Key>(&least_normal);
    }
    low = key(Vector<T>{} + first), high = key(Vector<T>{} + last);
    const uint64_t span = (Distance(high) - Distance(low))[0];
    while (span >> shift > steps) ++shift;
    last_cell = int32_t(span >> shift);
  }
  // Magnitudes far under every threshold's share one key, or they would take most of the cells.
  Vector<Key> key(Vector<T> x) const {
    if constexpr (kIsFloat<T>) {
      const Vector<Key> bits = Vector<Key>(x), zero{};
      const Vector<Key> size = greater((bits & kHighest<Key>)-negligible, zero);
      return bits < 0 ? -size : size;
    } else {
      return x;
    }
  }
  Indices<T> cell(Vector<T> x) const {
    Distance cell = (Distance(lesser(high, greater(low, key(x)))) - Distance(low)) >> shift;
    if constexpr (kIsFloat<T>) cell = x == x ? cell : Distance{} + Unsigned<T>(last_cell + 1);
    return __builtin_convertvector(cell, Indices<T>);
  }
  size_t cells() const { return last_cell + 2; }

  Vector<Key> negligible{}, low, high;
  unsigned shift = 0;
  int32_t last_cell;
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
      if (__builtin_expect(differ(__builtin_convertvector(position + under, Indices<T>), most), 0)) {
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

// For any thresholds. A table gives the first threshold of the value's cell, and one comparison
// settles it. Values in cells crowded with several go on to a binary search, all in step.
template <class T, class Cells>
struct TableLocator {
  static constexpr uint32_t kCrowded = 1u << 31;

  TableLocator(const Thresholds<T>& thresholds, const Cells& ruler)
      : at(thresholds.at), last_slot(thresholds.size), ruler(ruler), table(ruler.cells()) {
    for (size_t i = 0; i < thresholds.size; i += kLanes<T>) {
      const Indices<T> cell = ruler.cell(load<Vector<T>>(at + i));
      for (size_t lane = 0; lane < lesser(kLanes<T>, thresholds.size - i); ++lane) {
        ++table[cell[lane]];
      }
    }
    uint32_t before = 0, fullest = 0;
    for (size_t cell = 0; cell + 1 < ruler.cells(); ++cell) {
      const uint32_t inside = table[cell];
      table[cell] = before | (inside > 1 ? kCrowded : 0);
      before += inside, fullest = greater(fullest, inside);
      crowded += inside > 1 ? inside : 0;
    }
    table[ruler.cells() - 1] = last_slot + 1;
    while (2 * first_step < fullest) first_step *= 2;
  }

  void operator()(const T* values, size_t size, int32_t* __restrict slots) const {
    const Cells local = ruler;
    const T* thresholds = at;
    const uint32_t *entries = table, last = last_slot;
    // Takes the step if the value has come that far. No padding exceeds the highest integer, so
    // that value has to be held back.
    const auto advance = [=](uint32_t slot, T x, uint32_t step) {
      slot += (x >= (thresholds + step - 1)[slot]) * step;
      return kIsFloat<T> ? slot : lesser(slot, last);
    };
    alignas(64) uint32_t cells[kBatch];
    for (size_t i = 0; i < size; i += kLanes<T>) {
      store(cells + i, local.cell(load<Vector<T>>(values + i)));
    }
    uint32_t unsettled[kBatch];
    size_t count = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < size; ++i) {
      uint32_t entry = entries[cells[i]];
      if (__builtin_expect(entry & kCrowded, 0)) unsettled[count++] = i, entry -= kCrowded;
      slots[i] = advance(entry, values[i], 1);
    }
    for (uint32_t step = first_step; step && count; step /= 2) {
      for (size_t k = 0; k < count; ++k) {
        const uint32_t i = unsettled[k];
        slots[i] = advance(slots[i], values[i], step);
      }
    }
  }

  const T* at;
  const uint32_t last_slot;
  const Cells ruler;
  const Scratch<uint32_t> table;
  uint32_t first_step = 1;
  size_t crowded = 0;  // thresholds that share a cell
};

// Calls `use` with the locator that suits these thresholds and this many values.
template <class T, class Use>
void with_locator(Span given, size_t values, Use use) {
  const Thresholds<T> thresholds(given);
  const size_t size = thresholds.size;
  // The outermost thresholds are often far from the rest, so they do not set the table's range.
  const size_t inset = lesser(size_t{2}, size / 4);
  const T first = size ? thresholds.at[inset] : 0, last = size ? thresholds.at[size - 1 - inset] : 0;
  const size_t worth_filling = lesser(values / 4 + 1, size_t{1} << 21);
  const size_t steps = lesser(greater(8 * size, size_t{4096}), worth_filling);
  const auto by_bits = [&] {
    return TableLocator<T, BitRuler<T>>(thresholds, BitRuler<T>(thresholds, first, last, steps));
  };
  if constexpr (kIsFloat<T>) {
    if (const EvenLocator<T> even(thresholds); even.usable()) return use(even);
    if (const Ruler<T> ruler(first, last, steps); ruler.usable) {
      const TableLocator<T, Ruler<T>> linear(thresholds, ruler);
      if (linear.crowded <= size / 8) return use(linear);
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
    for (size_t i = 0; i < size; ++i) slots[i] = lesser((key(values[i]) - base) >> shift, last_slot);
  }

  T lowest;
  unsigned shift;
  Unsigned<T> last_slot;
};

}  // namespace
}  // namespace ogive
