// Rulers give each value a mark that never falls as the value rises. Locators guess from it.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// Values located at a time. Locators may read and write a whole batch, whatever its size.
constexpr size_t kBatch = 256;

// A copy of the thresholds that may be read from -1 to size + kBatch.
template <class T>
struct Thresholds {
  explicit Thresholds(Span from)
      : size(from.size), memory(2 * size + kBatch + 2, false), at(memory + 1) {
    if (size) memcpy(at, from.data, size * sizeof(T));
    pad(0);
    at[-1] = kIsFloat<T> ? at[size] : kLowest<T>;  // no value is below either
  }

  // Makes up to `size` more readable. Memory that is never touched costs nothing.
  void pad(size_t more) const {
    const T padding = kIsFloat<T> ? T(__builtin_nan("")) : kHighest<T>;
    for (size_t i = size; i <= size + kBatch + more; ++i) at[i] = padding;
  }

  const size_t size;
  Scratch<T> memory;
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

}  // namespace
}  // namespace ogive
