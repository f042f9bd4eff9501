// The loops that touch every value. Compiled once for each instruction set, named by OGIVE_ISA.
#include "locators.hpp"
#include "summaries.hpp"

namespace ogive {
namespace {

// Calls `use` with the span's data as a typed pointer.
template <class Use>
auto with_wide_type(Span span, Use use) {
  if (span.type == Type::f32) return use(static_cast<float*>(span.data));
  if (span.type == Type::f64) return use(static_cast<double*>(span.data));
  if (span.type == Type::i32) return use(static_cast<int32_t*>(span.data));
  if (span.type == Type::i64) return use(static_cast<int64_t*>(span.data));
  return use(static_cast<uint64_t*>(span.data));
}

// The processor's own prefetcher stops while a batch is being counted.
template <class T>
void prefetch_batch(const T* data, size_t start, size_t size) {
  if (start + 3 * kBatch > size) return;
  for (size_t i = 0; i < kBatch; i += 64 / sizeof(T)) {
    __builtin_prefetch(data + start + 2 * kBatch + i);
  }
}

// Hands `take` the slots of each batch in turn.
template <class T, class Locator, class Take>
void locate_batches(const T* values, size_t size, const Locator& locate, Take take) {
  alignas(64) int32_t slots[kBatch];
  size_t start = 0;
  for (; start + kBatch <= size; start += kBatch) {
    prefetch_batch(values, start, size);
    locate(values + start, kBatch, slots);
    take(slots, start, kBatch);
  }
  if (start == size) return;
  T rest[kBatch] = {};
  memcpy(rest, values + start, (size - start) * sizeof(T));
  locate(rest, size - start, slots);
  take(slots, start, size - start);
}

struct NoWeight {};

// Neighbouring values go to different tables, so that repeats do not wait for each other.
template <class Sum, class Weight>
[[gnu::noinline]] void add_batch(const int32_t* slots, const Weight* weights, size_t size,
                                 Sum* tables, size_t stride) {
  const auto add = [&](Sum* table, size_t i) {
    if constexpr (std::is_same_v<Weight, NoWeight>) {
      ++table[slots[i]];
    } else {
      table[slots[i]] += weights[i];
    }
  };
  Sum *second = tables + stride, *third = second + stride, *fourth = third + stride;
  const size_t whole = size / 4 * 4;
#pragma GCC unroll 2
  for (size_t i = 0; i < whole; i += 4) {
    add(tables, i), add(second, i + 1), add(third, i + 2), add(fourth, i + 3);
  }
  for (size_t i = whole; i < size; ++i) add(tables, i);
}

// The order of the additions depends on the sizes alone, never on the instruction set.
template <class Sum, class Out, class Weight, class T, class Locator>
void accumulate_as(const T* values, size_t size, const Locator& locate, Span given, Span sums) {
  const size_t copies = sums.size <= 4200 && size >= 8 * sums.size ? 4 : 1;
  const size_t stride = copies > 1 ? sums.size : 0;
  const Scratch<Sum> tables(copies * sums.size);
  locate_batches(values, size, locate, [&](const int32_t* slots, size_t start, size_t count) {
    auto weights = static_cast<const Weight*>(given.data);
    if constexpr (!std::is_same_v<Weight, NoWeight>) {
      prefetch_batch(weights, start, size);
      weights += start;
    }
    add_batch<Sum>(slots, weights, count, tables, stride);
  });
  Out* out = static_cast<Out*>(sums.data);
  for (size_t slot = 0; slot < sums.size; ++slot) out[slot] = tables[slot];
  for (size_t copy = 1; copy < copies; ++copy) {
    for (size_t slot = 0; slot < sums.size; ++slot) out[slot] += tables[copy * stride + slot];
  }
}

template <class T, class Locator>
void accumulate(const T* values, size_t size, const Locator& locate, Span weights, Span sums) {
  if (weights.type == Type::f32) {
    accumulate_as<double, double, float>(values, size, locate, weights, sums);
  } else if (weights.type == Type::f64) {
    accumulate_as<double, double, double>(values, size, locate, weights, sums);
  } else if (weights.type == Type::i64) {
    accumulate_as<uint64_t, uint64_t, uint64_t>(values, size, locate, weights, sums);
  } else {
    accumulate_as<uint32_t, uint64_t, NoWeight>(values, size, locate, weights, sums);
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

template <class Pointer>
using Element = std::remove_pointer_t<Pointer>;

size_t extremes(Span values, Span out) {
  return with_wide_type(values, [&](auto data) {
    return find_extremes(data, values.size, static_cast<decltype(data)>(out.data));
  });
}

void count_slots(Span values, Span thresholds, Span weights, Span sums) {
  with_wide_type(values, [&](auto data) {
    with_locator<Element<decltype(data)>>(thresholds, values.size, [&](const auto& locate) {
      accumulate(data, values.size, locate, weights, sums);
    });
  });
}

void count_radix(Span values, Span lowest, unsigned shift, Span weights, Span sums) {
  const auto count = [&](auto data) {
    using T = Element<decltype(data)>;
    const RadixLocator<T> locate{load<T>(lowest.data), shift, Unsigned<T>(sums.size - 1)};
    accumulate(data, values.size, locate, weights, sums);
  };
  if (values.type == Type::u8) return count(static_cast<uint8_t*>(values.data));
  if (values.type == Type::u16) return count(static_cast<uint16_t*>(values.data));
  with_wide_type(values, count);
}

void flag_slots(Span values, Span thresholds, const bool* wanted, bool* out) {
  const auto flag = [=](const int32_t* slots, size_t start, size_t count) {
    for (size_t i = 0; i < count; ++i) out[start + i] = wanted[slots[i]];
  };
  with_wide_type(values, [&](auto data) {
    with_locator<Element<decltype(data)>>(thresholds, values.size, [&](const auto& locate) {
      locate_batches(data, values.size, locate, flag);
    });
  });
}

// `out` is as long as `values`: each value is written, and the unwanted are overwritten.
size_t compress(Span values, const bool* keep, Span out) {
  return with_wide_type(values, [&](auto data) {
    const auto kept = static_cast<decltype(data)>(out.data);
    const auto flags = reinterpret_cast<const unsigned char*>(keep);
    size_t count = 0;
    for (size_t i = 0, size = values.size; i < size; ++i) {
      kept[count] = data[i];
      count += flags[i] != 0;
    }
    return count;
  });
}

size_t merge_summaries(Summary first, Summary second, Summary out) {
  return with_wide_type(first.values, [&](auto data) {
    return merge_entries<Element<decltype(data)>>(first, second, out);
  });
}

}  // namespace

const Kernels OGIVE_ISA = {extremes, count_slots,     count_radix,  flag_slots,
                           compress, merge_summaries, prune_summary};

}  // namespace ogive
