// The loops that touch every value. Compiled once for each instruction set, named by OGIVE_ISA.
#include "candidates.hpp"
#include "copies.hpp"
#include "fingerprints.hpp"
#include "float_table.hpp"
#include "logs.hpp"
#include "marks.hpp"
#include "selection.hpp"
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

template <class Use>
auto with_float_type(Span span, Use use) {
  if (span.type == Type::f32) return use(static_cast<float*>(span.data));
  return use(static_cast<double*>(span.data));
}

template <class Pointer>
using Element = std::remove_pointer_t<Pointer>;

size_t extremes(Span values, Span out) {
  return with_wide_type(values, [&](auto data) {
    return find_extremes(data, values.size, static_cast<decltype(data)>(out.data));
  });
}

// Calls `use` with the values' slots among the thresholds.
template <class Use>
void with_slots(Span values, Span thresholds, Use use) {
  with_wide_type(values, [&](auto data) {
    using T = Element<decltype(data)>;
    with_locator(Thresholds<T>(thresholds), values.size,
                 [&](const auto& locate) { use(LocatedSlots(data, values.size, locate)); });
  });
}

template <class Take>
void for_each_batch(Span values, Span thresholds, Take take) {
  with_slots(values, thresholds, [&](const Slots& located) { located.for_each_batch(take); });
}

void count_slots(Span values, Span thresholds, Span weights, Span sums) {
  with_slots(values, thresholds, [&](const Slots& located) { accumulate(located, weights, sums); });
}

void count_radix(Span values, Span lowest, unsigned shift, Span weights, Span sums) {
  with_wide_type(values, [&](auto data) {
    using T = Element<decltype(data)>;
    const RadixLocator<T> locate(load<T>(lowest.data), shift, sums.size - 1);
    accumulate(LocatedSlots(data, values.size, locate), weights, sums);
  });
}

// Each level of the recursion keeps one dimension's locator alive.
void count_within(const Slots* outer, const Dimension* dimensions, size_t left, Span weights,
                  Span sums) {
  with_slots(dimensions->values, dimensions->thresholds, [&](const Slots& inner) {
    const GridSlots grid(outer, inner, dimensions->thresholds.size + 2,
                         left > 1 ? UINT32_MAX : sums.size - 1);
    if (left == 1) return accumulate(grid, weights, sums);
    count_within(outer ? &grid : &inner, dimensions + 1, left - 1, weights, sums);
  });
}

void count_grid(const Dimension* dimensions, size_t count, Span outer, Span weights, Span sums) {
  const GivenSlots given(outer, dimensions->values.size);
  count_within(outer.size ? &given : nullptr, dimensions, count, weights, sums);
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

void write_slots(const Slots& located, int32_t last, int32_t nan_slot, Span out) {
  located.for_each_batch([=](const int32_t* slots, size_t start, size_t count) {
    const auto write = [&](auto* to) { narrow(slots, count, last, nan_slot, to + start); };
    if (out.type == Type::u8) return write(static_cast<uint8_t*>(out.data));
    if (out.type == Type::u16) return write(static_cast<uint16_t*>(out.data));
    if (out.type == Type::i32) return write(static_cast<int32_t*>(out.data));
    write(static_cast<int64_t*>(out.data));
  });
}

void find_slots(Span values, Span thresholds, int32_t nan_slot, Span out) {
  with_slots(values, thresholds,
             [&](const Slots& located) { write_slots(located, thresholds.size, nan_slot, out); });
}

// Writes out each batch of slots as it goes by.
struct WrittenSlots : Slots {
  WrittenSlots(const Slots& located, int32_t last, int32_t nan_slot, int64_t* out)
      : Slots(located.size), located(located), last(last), nan_slot(nan_slot), out(out) {}

  void fill(size_t start, size_t count, int32_t* slots) const override {
    prefetch_batch(out, start, size);
    located.fill(start, count, slots);
    narrow(slots, count, last, nan_slot, out + start);
  }

  const Slots& located;
  const int32_t last, nan_slot;
  int64_t* const out;
};

void find_and_sum(Span values, Span thresholds, int32_t nan_slot, int64_t* out, Span terms,
                  double* pairs) {
  with_slots(values, thresholds, [&](const Slots& located) {
    const WrittenSlots written(located, thresholds.size, nan_slot, out);
    const Span sums{pairs, thresholds.size + 2, Type::none};
    with_float_type(terms, [&](auto data) {
      accumulate_as<CountedSum, CountedSum, Element<decltype(data)>>(written, terms, sums,
                                                                     sums.size);
    });
  });
}

template <class T, class Locator>
struct Kept : KeptLocator {
  Kept(Thresholds<T>& from, Locator& locator)
      : KeptLocator{count_with, find_with,
                    [](KeptLocator* self) { delete static_cast<Kept*>(self); }},
        thresholds(static_cast<Thresholds<T>&&>(from)),
        locate(static_cast<Locator&&>(locator)) {}

  static void count_with(const KeptLocator* self, Span values, Span sums) {
    accumulate(static_cast<const Kept*>(self)->slots_of(values), Span{}, sums);
  }
  static void find_with(const KeptLocator* self, Span values, int32_t nan_slot, Span out) {
    const auto kept = static_cast<const Kept*>(self);
    write_slots(kept->slots_of(values), kept->thresholds.size, nan_slot, out);
  }
  LocatedSlots<T, Locator> slots_of(Span values) const {
    return {static_cast<T*>(values.data), values.size, locate};
  }

  const Thresholds<T> thresholds;
  const Locator locate;
};

KeptLocator* keep_locator(Span given, size_t values) {
  KeptLocator* kept;
  with_wide_type(given, [&](auto data) {
    using T = Element<decltype(data)>;
    Thresholds<T> thresholds(given);
    with_locator(thresholds, values, [&](auto&& locate) {
      kept = new Kept<T, std::decay_t<decltype(locate)>>(thresholds, locate);
    });
  });
  return kept;
}

// Copies the items of a batch whose bits are set, and returns their number.
template <class Item>
[[gnu::noinline]] size_t copy_marked(const uint64_t* marks, const Item* from, Item* to) {
  size_t count = 0;
  for (size_t first = 0; first < kBatch; first += 64) {
    for (uint64_t left = *marks++; left; left &= left - 1)
      memcpy(to + count++, from + first + __builtin_ctzll(left), sizeof(Item));
  }
  return count;
}

size_t copy_marked(const uint64_t* marks, Span from, size_t start, Span to, size_t end) {
  if (from.type == Type::f32 || from.type == Type::i32) {
    return copy_marked(marks, static_cast<int32_t*>(from.data) + start,
                       static_cast<int32_t*>(to.data) + end);
  }
  return copy_marked(marks, static_cast<int64_t*>(from.data) + start,
                     static_cast<int64_t*>(to.data) + end);
}

size_t keep_odd_slots(Span values, Span thresholds, Span weights, Span kept, Span kept_weights) {
  size_t end = 0;
  const int32_t nan_slot = thresholds.size + 1;
  for_each_batch(values, thresholds,
                 [&, nan_slot](const int32_t* slots, size_t start, size_t count) {
                   uint64_t marks[kBatch / 64] = {};
                   for (size_t first = 0; first < count; first += 64) {
                     uint64_t odd = 0;
#pragma GCC unroll 16
                     for (size_t i = 0; i < 64; i += kLanes<int32_t>) {
                       const auto slot = load<Vector<int32_t>>(slots + first + i);
                       odd |= uint64_t{signs(-(slot & 1) & (slot != nan_slot))} << i;
                     }
                     marks[first / 64] =
                         count - first < 64 ? odd & ((uint64_t{1} << (count - first)) - 1) : odd;
                   }
                   if (weights.data) copy_marked(marks, weights, start, kept_weights, end);
                   end += copy_marked(marks, values, start, kept, end);
                 });
  return end;
}

size_t find_outside(Span values, Span ends, int64_t* positions) {
  return with_wide_type(values, [&](auto data) {
    const auto limits = static_cast<decltype(data)>(ends.data);
    return positions_outside(data, values.size, limits[0], limits[1], positions);
  });
}

template <class Rank, bool kWeighted, class T>
void select_as(const T* values, Runs runs, Span weights, Span ranks, Span found) {
  const size_t requests = found.size / runs.count;
  RowSelector<T, Rank, kWeighted> selector(runs.longest, requests);
  for (size_t row = 0; row < runs.count; ++row) {
    const size_t start = runs.starts ? runs.starts[row] : row * runs.longest;
    selector.select(values + start, kWeighted ? static_cast<Rank*>(weights.data) + start : nullptr,
                    runs.sizes ? runs.sizes[row] : runs.longest,
                    static_cast<Rank*>(ranks.data) + (ranks.size == requests ? 0 : row * requests),
                    static_cast<T*>(found.data) + row * requests);
  }
}

void select_ranks(Span values, Runs runs, Span weights, Span ranks, Span found) {
  with_wide_type(values, [&](auto data) {
    const auto select = weights.type == Type::f64 ? select_as<double, true, Element<decltype(data)>>
                        : weights.type == Type::i64
                            ? select_as<int64_t, true, Element<decltype(data)>>
                            : select_as<int64_t, false, Element<decltype(data)>>;
    select(data, runs, weights, ranks, found);
  });
}

void interpolate(Span ends, size_t width, const double* blends, size_t blend_count, Span out) {
  with_wide_type(ends, [&](auto lower) {
    const auto fill = [&](auto* to) {
      for (size_t row = 0; row < out.size; row += width) {
        for (size_t i = row; i < row + width; ++i)
          to[i] = between<Element<decltype(to)>>(lower[row + i], lower[row + width + i],
                                                 blends[i % blend_count]);
      }
    };
    if (out.type == Type::f32) return fill(static_cast<float*>(out.data));
    if (out.type == Type::f64) return fill(static_cast<double*>(out.data));
    if constexpr (!kIsFloat<Element<decltype(lower)>>) fill(static_cast<int64_t*>(out.data));
  });
}

template <class T>
void split_as(const T* values, const Slots& parents, Span lows, const uint8_t* shifts,
              unsigned bits, int32_t* cells, int64_t* sizes, T* least, T* greatest) {
  for (size_t cell = 0; cell < lows.size << bits; ++cell)
    sizes[cell] = 0, least[cell] = kHighest<T>, greatest[cell] = kLowest<T>;
  const T* starts = static_cast<T*>(lows.data);
  const size_t last_parent = lows.size - 1, last_child = (size_t{1} << bits) - 1;
  parents.for_each_batch([=](const int32_t* slots, size_t start, size_t count) {
    // A cell is most often too full because one value repeats, so runs are taken whole.
    for (size_t i = 0; i < count;) {
      const T x = values[start + i];
      const size_t parent = lesser(size_t(slots[i] - 1), last_parent), first = i;
      const size_t distance = RadixLocator<T>::key(x) - RadixLocator<T>::key(starts[parent]);
      const size_t cell = (parent << bits) + lesser(distance >> shifts[parent] % 64, last_child);
      do cells[start + i] = cell;
      while (++i < count && values[start + i] == x);
      sizes[cell] += i - first, least[cell] = lesser(x, least[cell]),
                                greatest[cell] = greater(x, greatest[cell]);
    }
  });
}

void split_cells(Span values, Span lows, const uint8_t* shifts, unsigned bits, int32_t* cells,
                 int64_t* sizes, Span least, Span greatest) {
  with_slots(values, lows, [&](const auto& parents) {
    using T = std::decay_t<decltype(*parents.values)>;
    split_as(parents.values, parents, lows, shifts, bits, cells, sizes, static_cast<T*>(least.data),
             static_cast<T*>(greatest.data));
  });
}

bool as_whole(Span values, int32_t* out) {
  return with_float_type(values, [&](auto data) { return convert_whole(data, values.size, out); });
}

void transpose(Span from, size_t width, size_t stride, Span to) {
  if (from.type == Type::i32) {
    return transpose_matrix(static_cast<int32_t*>(from.data), from.size / width, width, stride,
                            static_cast<int32_t*>(to.data));
  }
  transpose_matrix(static_cast<int64_t*>(from.data), from.size / width, width, stride,
                   static_cast<int64_t*>(to.data));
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

void pack_known(Span values, size_t rows, Span out, int64_t* known) {
  with_float_type(values, [&](auto data) {
    const size_t length = values.size / rows;
    for (size_t row = 0; row < rows; ++row) {
      const auto to = static_cast<decltype(data)>(out.data) + row * length;
      known[row] = move_nans_last(data + row * length, length, to);
    }
  });
}

bool scatter(Span values, Span codes, Span places, Span out) {
  return with_wide_type(codes, [&](auto numbers) {
    const auto move = [&](auto* from) {
      return scatter_items(from, numbers, values.size, static_cast<int64_t*>(places.data),
                           places.size, static_cast<decltype(from)>(out.data), out.size);
    };
    if constexpr (kIsFloat<Element<decltype(numbers)>>) {
      return false;
    } else if (values.type == Type::f32 || values.type == Type::i32) {
      return move(static_cast<int32_t*>(values.data));
    } else {
      return move(static_cast<int64_t*>(values.data));
    }
  });
}

size_t merge_summaries(Summary first, Summary second, bool same_values, Summary out) {
  return with_wide_type(first.values, [&](auto data) {
    using T = Element<decltype(data)>;
    if (same_values) return merge_entries<T>(first, second, out, Tightened{});
    return merge_entries<T>(first, second, out, Added{});
  });
}

size_t summarise_sorted(Span ordered, double absolute, double relative, Summary out) {
  return with_wide_type(ordered, [&](auto data) {
    return summarise_run(data, ordered.size, absolute, relative, out);
  });
}

void count_logs(Span values, Span table, LogWindow window, Span weights, Span sums, Measures* out) {
  with_float_type(values, [&](auto data) {
    using T = Element<decltype(data)>;
    const LogLocator<T> locate{static_cast<Signed<T>*>(table.data), window};
    // However wide the window, most values are in a few octaves of it.
    const size_t busy = lesser(sums.size, size_t{16} << window.scale);
    const LocatedSlots located(data, values.size, locate);
    if (!out) return accumulate(located, weights, sums, busy);
    Meter<T> meter(data, weights);
    accumulate(MeteredSlots<T>(located, meter), weights, sums, busy);
    *out = meter.result();
  });
}

Measures measure(Span values, Span weights) {
  return with_float_type(values, [&](auto data) {
    Meter<Element<decltype(data)>> meter(data, weights);
    for (size_t start = 0; start < values.size; start += kBatch) {
      meter.add(start, lesser(kBatch, values.size - start));
    }
    return meter.result();
  });
}

void fingerprint_numbers(Span values, uint64_t* __restrict out) {
  const auto fill = [&](const auto* __restrict data) {
    for (size_t i = 0; i < values.size; ++i) out[i] = fingerprint_of(data[i]);
  };
  if (values.type == Type::f64) return fill(static_cast<const double*>(values.data));
  fill(static_cast<const uint64_t*>(values.data));
}

// HyperLogLog. The low bits choose one of a power of two registers, so that those can be folded.
void raise_registers(const uint64_t* prints, size_t size, uint8_t* registers, size_t count) {
  constexpr int kMostRank = 48;
  for (size_t i = 0; i < size; ++i) {
    const uint8_t rank = uint8_t(__builtin_clzll(prints[i] | uint64_t{1} << (64 - kMostRank)) + 1);
    uint8_t& held = registers[prints[i] & (count - 1)];
    held = greater(held, rank);
  }
}

}  // namespace

const Kernels OGIVE_ISA = {
    extremes,        count_slots,      count_radix,    count_patterns,      flag_slots,
    find_slots,      count_grid,       keep_odd_slots, find_outside,        select_ranks,
    interpolate,     split_cells,      as_whole,       transpose,           compress,
    merge_summaries, summarise_sorted, prune_summary,  count_floats,        find_divergences,
    sum_gains,       count_logs,       measure,        mark_cells,          keep_locator,
    pack_known,      scatter,          find_and_sum,   fingerprint_numbers, raise_registers};

}  // namespace ogive
