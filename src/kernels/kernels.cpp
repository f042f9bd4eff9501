// The loops that touch every value. Compiled once for each instruction set, named by OGIVE_ISA.
#include "batches.hpp"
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

// Calls `use` with the typed values, and the locator that suits them and the thresholds.
template <class Use>
void with_values_and_locator(Span values, Span thresholds, Use use) {
  with_wide_type(values, [&](auto data) {
    using T = Element<decltype(data)>;
    with_locator<T>(thresholds, values.size, [&](const Locator<T>& locate) { use(data, locate); });
  });
}

template <class Take>
void for_each_batch(Span values, Span thresholds, Take take) {
  with_values_and_locator(values, thresholds, [&](auto data, const auto& locate) {
    locate_batches(data, values.size, locate, take);
  });
}

void count_slots(Span values, Span thresholds, Span weights, Span sums) {
  with_values_and_locator(values, thresholds, [&](auto data, const auto& locate) {
    accumulate(data, values.size, locate, weights, sums);
  });
}

void count_radix(Span values, Span lowest, unsigned shift, Span weights, Span sums) {
  with_wide_type(values, [&](auto data) {
    using T = Element<decltype(data)>;
    const RadixLocator<T> locate(load<T>(lowest.data), shift, sums.size - 1);
    accumulate(data, values.size, locate, weights, sums);
  });
}

void count_patterns(Span values, int64_t* sums) {
  if (values.type == Type::u8)
    return count_bytes(static_cast<uint8_t*>(values.data), values.size, sums);
  count_pairs(static_cast<uint16_t*>(values.data), values.size, sums);
}

void flag_slots(Span values, Span thresholds, const bool* wanted, bool* out) {
  for_each_batch(values, thresholds, [=](const int32_t* slots, size_t start, size_t count) {
    for (size_t i = 0; i < count; ++i) out[start + i] = wanted[slots[i]];
  });
}

template <class Out>
[[gnu::noinline]] void narrow(const int32_t* __restrict slots, size_t size, int32_t last,
                              int32_t nan_slot, Out* out) {
  for (size_t i = 0; i < size; ++i) out[i] = slots[i] > last ? nan_slot : slots[i];
}

void find_slots(Span values, Span thresholds, int32_t nan_slot, Span out) {
  for_each_batch(values, thresholds, [=](const int32_t* slots, size_t start, size_t count) {
    const auto write = [&](auto* to) {
      narrow(slots, count, thresholds.size, nan_slot, to + start);
    };
    if (out.type == Type::u8) return write(static_cast<uint8_t*>(out.data));
    if (out.type == Type::u16) return write(static_cast<uint16_t*>(out.data));
    if (out.type == Type::i32) return write(static_cast<int32_t*>(out.data));
    write(static_cast<int64_t*>(out.data));
  });
}

void fold_bins(Span values, Span thresholds, uint32_t bins, const int32_t* outer, int32_t* cells) {
  const uint32_t reachable = lesser(size_t{bins}, thresholds.size);
  for_each_batch(values, thresholds,
                 [=](const int32_t* __restrict slots, size_t start, size_t count) {
                   const uint32_t limit = reachable, width = bins;
                   int32_t* const to = cells + start;
                   const int32_t* const from = outer ? outer + start : nullptr;
                   for (size_t i = 0; i < count; ++i) {
                     const uint32_t bin = slots[i] - 1;
                     const int32_t before = from ? from[i] : 0;
                     to[i] = (bin < limit) & (before >= 0) ? before * width + bin : -1;
                   }
                 });
}

void split_cells(Span values, Span lows, const uint8_t* shifts, unsigned bits, int32_t* cells,
                 Span least, Span greatest) {
  with_values_and_locator(values, lows, [&](auto data, const auto& locate) {
    using T = Element<decltype(data)>;
    const T* starts = static_cast<T*>(lows.data);
    T *mins = static_cast<T*>(least.data), *maxes = static_cast<T*>(greatest.data);
    for (size_t cell = 0; cell < least.size; ++cell)
      mins[cell] = kHighest<T>, maxes[cell] = kLowest<T>;
    const size_t last_parent = lows.size - 1, last_child = (size_t{1} << bits) - 1;
    locate_batches(
        data, values.size, locate, [=](const int32_t* slots, size_t start, size_t count) {
          for (size_t i = 0; i < count; ++i) {
            const T x = data[start + i];
            const size_t parent = lesser(size_t(slots[i] - 1), last_parent);
            const size_t distance = RadixLocator<T>::key(x) - RadixLocator<T>::key(starts[parent]);
            const size_t cell =
                (parent << bits) + lesser(distance >> shifts[parent] % 64, last_child);
            cells[start + i] = cell;
            if (__builtin_expect(x < mins[cell], 0)) mins[cell] = x;
            if (__builtin_expect(x > maxes[cell], 0)) maxes[cell] = x;
          }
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

const Kernels OGIVE_ISA = {extremes,   count_slots,     count_radix,  count_patterns,
                           flag_slots, find_slots,      fold_bins,    split_cells,
                           compress,   merge_summaries, prune_summary};

}  // namespace ogive
