// Walking over values a batch at a time, and adding up what falls in each slot.
#pragma once

#include "locators.hpp"

namespace ogive {
namespace {

// The processor's own prefetcher stops while a batch is being counted.
template <class T>
void prefetch_batch(const T* data, size_t start, size_t size) {
  if (start + 3 * kBatch > size) return;
  for (size_t i = 0; i < kBatch; i += 64 / sizeof(T)) {
    __builtin_prefetch(data + start + 2 * kBatch + i);
  }
}

// Hands `take` the slots of each batch in turn.
template <class T, class Take>
void locate_batches(const T* values, size_t size, const Locator<T>& locate, Take take) {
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
template <class Sum, class Out, class Weight, class T>
void accumulate_as(const T* values, size_t size, const Locator<T>& locate, Span given, Span sums) {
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

template <class T>
void accumulate(const T* values, size_t size, const Locator<T>& locate, Span weights, Span sums) {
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

// So are 16-bit patterns, whose one table already outgrows the first cache.
inline void count_pairs(const uint16_t* values, size_t size, int64_t* sums) {
  const Scratch<uint32_t> table(65536);
  uint32_t* const counts = table;
#pragma GCC unroll 8
  for (size_t i = 0; i < size; ++i) ++counts[values[i]];
  for (size_t slot = 0; slot < 65536; ++slot) sums[slot] = counts[slot];
}

}  // namespace
}  // namespace ogive
