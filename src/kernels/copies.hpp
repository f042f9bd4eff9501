// Loops that only move values: transposing, packing, grouping, and converting whole floats.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// A square with a 16-byte vector for each row. Compilers make shuffles of these lists.
template <class T>
void transpose_square(const T* from, size_t from_stride, T* to, size_t to_stride) {
  using Row = typename VectorOf<T, 16 / sizeof(T)>::type;
  const Row a = load<Row>(from), b = load<Row>(from + from_stride);
  if constexpr (sizeof(T) == 8) {
    store(to, Row{a[0], b[0]}), store(to + to_stride, Row{a[1], b[1]});
  } else {
    using Pairs = VectorOf<int64_t, 2>::type;
    const Row c = load<Row>(from + 2 * from_stride), d = load<Row>(from + 3 * from_stride);
    const auto ab0 = Pairs(Row{a[0], b[0], a[1], b[1]}), ab2 = Pairs(Row{a[2], b[2], a[3], b[3]});
    const auto cd0 = Pairs(Row{c[0], d[0], c[1], d[1]}), cd2 = Pairs(Row{c[2], d[2], c[3], d[3]});
    store(to, Pairs{ab0[0], cd0[0]}), store(to + to_stride, Pairs{ab0[1], cd0[1]});
    store(to + 2 * to_stride, Pairs{ab2[0], cd2[0]}),
        store(to + 3 * to_stride, Pairs{ab2[1], cd2[1]});
  }
}

// There are at least four rows and columns. Squares at the far edges overlap their neighbours.
template <class T>
void transpose_matrix(const T* from, size_t rows, size_t width, size_t stride, T* to) {
  constexpr size_t kSide = 16 / sizeof(T), kLine = 64 / sizeof(T), kTile = 64;
  for (size_t first = 0; first < rows; first += kTile) {
    const size_t end = lesser(first + kTile, rows);
    for (size_t row = first + 2 * kTile; row < lesser(first + 3 * kTile, rows); ++row) {
      for (size_t column = 0; column < width; column += kLine)
        __builtin_prefetch(from + row * stride + column);
    }
    for (size_t next = 0; next < width; next += kSide) {
      const size_t column = lesser(next, width - kSide);
      for (size_t down = first; down < end; down += kSide) {
        const size_t row = lesser(down, rows - kSide);
        transpose_square(from + row * stride + column, stride, to + column * rows + row, rows);
      }
    }
  }
}

// Copies the values that are not NaN, fills the rest with infinity, and returns their number.
template <class T>
size_t move_nans_last(const T* values, size_t size, T* out) {
  size_t count = 0, i = 0;
#if defined(__AVX512F__) && OGIVE_BYTES == 64
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    const auto x = load<Vector<T>>(values + i);
    const unsigned known = lane_signs(x == x);
    if constexpr (sizeof(T) == 4) {
      store(out + count, _mm512_maskz_compress_ps(known, x));
    } else {
      store(out + count, _mm512_maskz_compress_pd(known, x));
    }
    count += __builtin_popcount(known);
  }
#endif
#pragma GCC unroll 4
  for (; i < size; ++i) {
    const T x = values[i];
    out[count] = x;
    count += x == x;
  }
  for (i = count; i < size; ++i) out[i] = kHighest<T>;
  return count;
}

// The place may lie past the end of the buffer.
[[gnu::always_inline]] inline void fetch(const void* base, size_t bytes) {
  __builtin_prefetch(reinterpret_cast<void*>(uintptr_t(base) + bytes));
}

// Copies each item to its code's place, and moves that on. False if a code or a place is outside.
template <class Item, class Code>
bool scatter_items(const Item* items, const Code* codes, size_t size, int64_t* places,
                   size_t groups, Item* out, size_t room) {
  // Thousands of streams defeat the processor's prefetcher, even for those that are only read.
  const auto move = [&](size_t i) {
    const size_t code = codes[i];
    if (code >= groups || size_t(places[code]) >= room) return false;
    Item* const to = out + places[code]++;
    fetch(to, 16);
    memcpy(to, items + i, sizeof(Item));
    return true;
  };
  size_t start = 0;
  for (; start + 8 <= size; start += 8) {
    fetch(items + start, 1024), fetch(codes + start, 1024);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      if (!move(start + i)) return false;
    }
  }
  while (start < size && move(start)) ++start;
  return start == size;
}

// Whether all are NaN, which becomes INT32_MIN, or whole numbers of a size up to 2^24.
template <class T>
bool convert_whole(const T* values, size_t size, int32_t* out) {
  const Vector<T> most = Vector<T>{} + T(1 << 24), missing = Vector<T>{} + T(INT32_MIN);
  const auto convert = [&](Vector<T> x, int32_t* to) {
    const Vector<T> held = x == x ? lesser(greater(x, -most), most) : missing;
    const auto whole = __builtin_convertvector(held, Indices<T>);
    store(to, whole);
    return (__builtin_convertvector(whole, Vector<T>) != x) & (x == x);
  };
  Vector<Signed<T>> wrong{};
  size_t i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    wrong |= convert(load<Vector<T>>(values + i), out + i);
    if (i % 1024 == 0 && any(Vector<int32_t>(wrong))) return false;
  }
  Vector<T> rest{};
  int32_t last[kLanes<T>];
  memcpy(&rest, values + i, (size - i) * sizeof(T));
  wrong |= convert(rest, last);
  memcpy(out + i, last, (size - i) * sizeof *out);
  return !any(Vector<int32_t>(wrong));
}

}  // namespace
}  // namespace ogive
