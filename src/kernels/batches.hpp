// Walking over values a batch at a time, and adding up what falls in each slot.
#pragma once

#include "locators.hpp"

namespace ogive {
namespace {

// The processor's own prefetcher stops while a batch is being counted. Unless this is inlined
// early, GCC takes it for a function with no effect, and drops the call.
template <class T>
[[gnu::always_inline]] inline void prefetch_batch(const T* data, size_t start, size_t size) {
  if (start + 3 * kBatch > size) return;
  for (size_t i = 0; i < kBatch; i += 64 / sizeof(T)) {
    __builtin_prefetch(data + start + 2 * kBatch + i);
  }
}

// The slots of a run of values, whatever their type, a batch at a time.
struct Slots {
  explicit Slots(size_t size) : size(size) {}
  virtual void fill(size_t start, size_t count, int32_t* slots) const = 0;

  // Hands `take` the slots of each batch in turn.
  template <class Take>
  void for_each_batch(Take take) const {
    alignas(64) int32_t slots[kBatch] = {};
    for (size_t start = 0; start < size; start += kBatch) {
      const size_t count = lesser(kBatch, size - start);
      fill(start, count, slots);
      take(slots, start, count);
    }
  }

  const size_t size;
};

template <class T, class Locator>
struct LocatedSlots : Slots {
  LocatedSlots(const T* values, size_t size, const Locator& locate)
      : Slots(size), values(values), locate(locate) {}

  void fill(size_t start, size_t count, int32_t* slots) const override {
    prefetch_batch(values, start, size);
    if (count == kBatch) return locate(values + start, kBatch, slots);
    T rest[kBatch] = {};
    memcpy(rest, values + start, count * sizeof(T));
    locate(rest, count, slots);
  }

  const T* values;
  const Locator& locate;
};

// A pattern of slots, repeated for as long as it is needed.
struct GivenSlots : Slots {
  GivenSlots(Span pattern, size_t size) : Slots(size), pattern(pattern) {}

  void fill(size_t start, size_t count, int32_t* slots) const override {
    for (size_t from = start % pattern.size, piece; count;
         from = 0, slots += piece, count -= piece) {
      piece = lesser(count, pattern.size - from);
      memcpy(slots, static_cast<int32_t*>(pattern.data) + from, piece * sizeof *slots);
    }
  }

  const Span pattern;
};

// Cuts each outer slot into `width` inner ones. A negative slot stays negative, up to `spare`.
struct GridSlots : Slots {
  GridSlots(const Slots* outer, const Slots& inner, uint32_t width, uint32_t spare)
      : Slots(inner.size), outer(outer), inner(inner), width(width), spare(spare) {}

  void fill(size_t start, size_t count, int32_t* __restrict slots) const override {
    using Numbers = Vector<uint32_t>;
    alignas(64) int32_t rows[kBatch];
    outer->fill(start, count, rows), inner.fill(start, count, slots);
    const Numbers widths = Numbers{} + width, most = Numbers{} + spare;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i += kLanes<uint32_t>) {
      store(slots + i, lesser(load<Numbers>(rows + i) * widths + load<Numbers>(slots + i), most));
    }
  }

  const Slots *outer, &inner;
  const uint32_t width, spare;
};

struct NoWeight {};

// How many terms were added, and their sum.
struct CountedSum {
  void operator+=(double term) { *this += CountedSum{1, term}; }
  void operator+=(CountedSum other) {
    using Both = VectorOf<double, 2>::type;
    store(this, load<Both>(this) + Both{other.count, other.sum});
  }
  double count, sum;
};

// Neighbouring values go to different tables, so that repeats do not wait for each other.
template <class Sum, class Weight>
[[gnu::noinline]] void add_batch(const int32_t* slots, const Weight* weights, size_t size,
                                 Sum* tables, size_t stride, size_t copies) {
  const auto add = [&](Sum* table, size_t i) {
    if constexpr (std::is_same_v<Weight, NoWeight>) {
      ++table[slots[i]];
    } else {
      table[slots[i]] += weights[i];
    }
  };
  Sum *second = tables + stride, *third = copies == 4 ? second + stride : tables,
      *fourth = third + stride;
  const size_t whole = size / 4 * 4;
#pragma GCC unroll 2
  for (size_t i = 0; i < whole; i += 4) {
    add(tables, i), add(second, i + 1), add(third, i + 2), add(fourth, i + 3);
  }
  for (size_t i = whole; i < size; ++i) add(tables, i);
}

// The order of the additions depends on the sizes alone, never on the instruction set.
template <class Sum, class Out, class Weight>
void accumulate_as(const Slots& located, Span given, Span sums, size_t busy) {
  const size_t size = located.size;
  // As many tables as keep their busy cells in the first cache, if there is enough to fill them.
  const size_t most = sizeof(Sum) == 8 ? 4200 : 2100;
  const size_t copies = size < 8 * sums.size                   ? 1
                        : busy <= most                         ? 4
                        : sizeof(Sum) == 4 && busy <= 4 * most ? 2
                                                               : 1;
  // An odd number of cache lines apart, or the busy cells of all four would share cache sets.
  constexpr size_t kLine = 64 / sizeof(Sum);
  const size_t stride = copies > 1 ? ((sums.size + kLine - 1) / kLine | 1) * kLine : 0;
  const Scratch<Sum> tables((copies - 1) * stride + sums.size);
  located.for_each_batch([&](const int32_t* slots, size_t start, size_t count) {
    auto weights = static_cast<const Weight*>(given.data);
    if constexpr (!std::is_same_v<Weight, NoWeight>) {
      prefetch_batch(weights, start, size);
      weights += start;
    }
    add_batch<Sum>(slots, weights, count, tables, stride, copies);
  });
  Out* out = static_cast<Out*>(sums.data);
  for (size_t slot = 0; slot < sums.size; ++slot) out[slot] = tables[slot];
  for (size_t copy = 1; copy < copies; ++copy) {
    for (size_t slot = 0; slot < sums.size; ++slot) out[slot] += tables[copy * stride + slot];
  }
}

// `busy` is how many of the sums take most of the values, if that is known.
inline void accumulate(const Slots& located, Span weights, Span sums, size_t busy = 0) {
  if (!busy) busy = sums.size;
  if (weights.type == Type::f32) {
    accumulate_as<double, double, float>(located, weights, sums, busy);
  } else if (weights.type == Type::f64) {
    accumulate_as<double, double, double>(located, weights, sums, busy);
  } else if (weights.type == Type::i64) {
    accumulate_as<uint64_t, uint64_t, uint64_t>(located, weights, sums, busy);
  } else {
    accumulate_as<uint32_t, uint64_t, NoWeight>(located, weights, sums, busy);
  }
}

template <class T>
size_t find_extremes(const T* values, size_t size, T* out) {
  constexpr size_t kChains = 4, kStep = kChains * kLanes<T>;
  Vector<T> lows[kChains], highs[kChains];
  Vector<Signed<T>> nans{};
  for (size_t k = 0; k < kChains; ++k) {
    lows[k] = Vector<T>{} + kHighest<T>, highs[k] = Vector<T>{} + kLowest<T>;
  }
  size_t i = 0;
  for (; i + kStep <= size; i += kStep) {
    for (size_t k = 0; k < kChains; ++k) {
      const auto x = load<Vector<T>>(values + i + k * kLanes<T>);
      lows[k] = lesser(x, lows[k]), highs[k] = greater(x, highs[k]);
      if constexpr (kIsFloat<T>) nans -= Vector<Signed<T>>(x != x);
    }
  }
  T low = kHighest<T>, high = kLowest<T>;
  size_t nan_count = 0;
  for (size_t lane = 0; lane < kLanes<T>; ++lane) {
    nan_count += nans[lane];
    for (size_t k = 0; k < kChains; ++k) {
      low = lesser(+lows[k][lane], low), high = greater(+highs[k][lane], high);
    }
  }
  for (; i < size; ++i) {
    low = lesser(values[i], low), high = greater(values[i], high);
    if constexpr (kIsFloat<T>) nan_count += values[i] != values[i];
  }
  out[0] = low + 0, out[1] = high + 0;  // which zero wins would depend on the vector width
  return nan_count;
}

// Bytes are their own slots. With no vector work between the additions, it takes eight tables.
inline void count_bytes(const uint8_t* values, size_t size, int64_t* sums) {
  constexpr size_t kTables = 8, kPadded = 256 + 16;  // 4 KB apart, they would alias
  uint32_t tables[kTables][kPadded] = {};
  size_t i = 0;
  for (; i + kTables <= size; i += kTables) {
    for (size_t k = 0; k < kTables; ++k) ++tables[k][values[i + k]];
  }
  for (; i < size; ++i) ++tables[0][values[i]];
  for (size_t slot = 0; slot < 256; ++slot) {
    sums[slot] = 0;
    for (const auto& table : tables) sums[slot] += table[slot];
  }
}

// So are 16-bit patterns. Counters of one byte, which carry into the sums, nearly fit the first
// cache.
inline void count_pairs(const uint16_t* values, size_t size, int64_t* sums) {
  const Scratch<uint8_t> table(65536);
  uint8_t* const counts = table;
  memset(sums, 0, 65536 * sizeof *sums);
  const auto add = [&](size_t pattern) {
    if (__builtin_expect(!++counts[pattern], 0)) sums[pattern] += 256;
  };
  size_t i = 0;
  for (; i + 2 * kBatch < size; i += 32) {
    __builtin_prefetch(values + i + 2 * kBatch);
#pragma GCC unroll 32
    for (size_t k = 0; k < 32; ++k) add(values[i + k]);
  }
  for (; i < size; ++i) add(values[i]);
  for (size_t slot = 0; slot < 65536; ++slot) sums[slot] += counts[slot];
}

}  // namespace
}  // namespace ogive
