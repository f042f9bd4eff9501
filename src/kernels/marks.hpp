// Finds the cells of plain rows of delimited text, 64 bytes at a time.
//
// A prefix XOR of the quote bits says what is inside quotes. That holds only while every quote
// opens or closes a field, so the search stops at the first row that is any less plain.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// A bit for each of 64 bytes that equals `wanted`.
inline uint64_t bits_of(const uint8_t* bytes, uint8_t wanted) {
  uint64_t bits = 0;
#if defined(__AVX512BW__)
  bits = _mm512_cmpeq_epi8_mask(load<__m512i>(bytes), _mm512_set1_epi8(wanted));
#elif defined(__AVX2__)
  for (int at = 0; at < 64; at += 32) {
    const __m256i equal = _mm256_cmpeq_epi8(load<__m256i>(bytes + at), _mm256_set1_epi8(wanted));
    bits |= uint64_t{uint32_t(_mm256_movemask_epi8(equal))} << at;
  }
#elif defined(__SSE2__)
  for (int at = 0; at < 64; at += 16) {
    const __m128i equal = _mm_cmpeq_epi8(load<__m128i>(bytes + at), _mm_set1_epi8(wanted));
    bits |= uint64_t{uint32_t(_mm_movemask_epi8(equal))} << at;
  }
#else
  using Bytes = VectorOf<uint8_t, 16>::type;
  using Words = VectorOf<uint64_t, 2>::type;
  for (int at = 0; at < 64; at += 16) {
    // Each byte keeps a bit of its own, and the product adds the eight into the top byte.
    const Words kept = Words(load<Bytes>(bytes + at) == wanted) & 0x8040201008040201;
    bits |= (kept[0] * 0x0101010101010101 >> 56 | kept[1] * 0x0101010101010101 >> 56 << 8) << at;
  }
#endif
  return bits;
}

inline uint64_t prefix_xor(uint64_t bits) {
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Anything, if there is none.
inline uint32_t lowest_bit(uint64_t bits) {
#if defined(__BMI__)
  return uint32_t(_tzcnt_u64(bits));
#else
  return __builtin_ctzll(bits | uint64_t{1} << 63);
#endif
}

// Writes several positions at a time, so that there is no branch for each. Some may be spare.
inline uint32_t* write_positions(uint64_t bits, uint32_t base, uint32_t* out) {
#if defined(__AVX512F__)
  const VectorOf<uint32_t, 16>::type lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (uint32_t at = 0; at < 64; at += 16) {
    const uint16_t some = uint16_t(bits >> at);
    store(out, _mm512_maskz_compress_epi32(some, __m512i(lanes + (base + at))));
    out += __builtin_popcount(some);
  }
  return out;
#else
  uint32_t* const stop = out + __builtin_popcountll(bits);
  do {
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      out[k] = base + lowest_bit(bits);
      bits &= bits - 1;
    }
    out += 8;
  } while (bits);
  return stop;
#endif
}

template <bool kWritesEnds>
PlainRows mark_rows(const uint8_t* text, size_t size, Syntax syntax, uint32_t* ends) {
  PlainRows found{0, 0, 0};
  uint32_t* next = ends;
  // What the last byte before these 64 was.
  uint64_t was_inside = 0;
  uint64_t was_separator = 1;
  uint64_t was_closer = 0;
  uint64_t was_return = 0;
  for (size_t base = 0; base < size; base += 64) {
    const uint8_t* bytes = text + base;
    const uint64_t feeds = bits_of(bytes, '\n');
    const uint64_t returns = bits_of(bytes, '\r');
    const uint64_t quotes = syntax.quote < 0 ? 0 : bits_of(bytes, uint8_t(syntax.quote));
    uint64_t separators = bits_of(bytes, syntax.delimiter) | feeds;
    uint64_t odd = (returns << 1 | was_return) & ~feeds;
    if (quotes | was_inside | was_closer) {
      const uint64_t inside = prefix_xor(quotes) ^ was_inside;
      const uint64_t closers = quotes & ~inside;
      const uint64_t after_closer = closers << 1 | was_closer;
      separators &= ~inside;
      odd |= (feeds | returns) & inside;
      odd |= quotes & inside & ~(separators << 1 | was_separator | after_closer);
      odd |= after_closer & ~(separators | returns | quotes);
      was_inside = 0 - (inside >> 63);
      was_closer = closers >> 63;
    }
    if (syntax.escape >= 0) odd |= bits_of(bytes, uint8_t(syntax.escape));
    if (size - base < 64) odd |= uint64_t{1} << (size - base);
    const uint64_t before_odd = (odd - 1) & ~odd;
    if (kWritesEnds) next = write_positions(separators & before_odd, uint32_t(base), next);
    if (const uint64_t row_ends = feeds & before_odd) {
      found.rows += __builtin_popcountll(row_ends);
      found.size = base + 64 - __builtin_clzll(row_ends);
    }
    if (odd) break;
    was_separator = separators >> 63;
    was_return = returns >> 63;
  }
  while (next != ends && next[-1] >= found.size) --next;
  found.cells = next - ends;
  return found;
}

PlainRows mark_cells(const uint8_t* text, size_t size, Syntax syntax, uint32_t* ends) {
  return ends ? mark_rows<true>(text, size, syntax, ends)
              : mark_rows<false>(text, size, syntax, ends);
}

}  // namespace
}  // namespace ogive
