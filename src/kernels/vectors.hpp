// Vectors as wide as this build's registers, and scratch memory.
//
// Every build's code has internal linkage and uses no function template of the standard library:
// the linker would keep one copy of those, and might give the baseline an AVX one.
#pragma once

#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace ogive {
namespace {

template <class T, size_t N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};

template <class T>
constexpr size_t kLanes = OGIVE_BYTES / sizeof(T);
template <class T>
using Vector = typename VectorOf<T, kLanes<T>>::type;
// One index for each lane of a Vector<T>.
template <class T>
using Indices = typename VectorOf<int32_t, kLanes<T>>::type;
template <class T>
using Signed = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
template <class T>
using Unsigned = std::make_unsigned_t<Signed<T>>;

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <class T>
constexpr T kHighest =
    kIsFloat<T> ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
template <class T>
constexpr T kLowest = kIsFloat<T> ? -kHighest<T> : std::numeric_limits<T>::min();

template <class To>
To load(const void* from) {
  To to;
  memcpy(&to, from, sizeof to);
  return to;
}

template <class From>
void store(void* to, From from) {
  memcpy(to, &from, sizeof from);
}

// With a NaN on either side, both give `b`, as x86's own instructions do.
template <class V>
V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V greater(V a, V b) {
  return a > b ? a : b;
}

// GCC finds these instructions only some of the time.
#define OGIVE_MIN_MAX(T, prefix, suffix)                                                    \
  inline Vector<T> lesser(Vector<T> a, Vector<T> b) { return prefix##_min_##suffix(a, b); } \
  inline Vector<T> greater(Vector<T> a, Vector<T> b) { return prefix##_max_##suffix(a, b); }
#if defined(__AVX512F__) && OGIVE_BYTES == 64
// Without a mask, GCC 12 warns that its own header reads an uninitialised vector.
inline Vector<float> lesser(Vector<float> a, Vector<float> b) {
  return _mm512_maskz_min_ps(-1, a, b);
}
inline Vector<float> greater(Vector<float> a, Vector<float> b) {
  return _mm512_maskz_max_ps(-1, a, b);
}
inline Vector<double> lesser(Vector<double> a, Vector<double> b) {
  return _mm512_maskz_min_pd(-1, a, b);
}
inline Vector<double> greater(Vector<double> a, Vector<double> b) {
  return _mm512_maskz_max_pd(-1, a, b);
}
#elif defined(__AVX2__) && OGIVE_BYTES == 32
OGIVE_MIN_MAX(float, _mm256, ps)
OGIVE_MIN_MAX(double, _mm256, pd)
#elif defined(__SSE2__) && OGIVE_BYTES == 16
OGIVE_MIN_MAX(float, _mm, ps)
OGIVE_MIN_MAX(double, _mm, pd)
#endif

// GCC would convert floats two at a time.
template <class V>
Vector<double> widen(V lanes) {
#if defined(__AVX512F__) && OGIVE_BYTES == 64
  if constexpr (sizeof lanes == 32) return _mm512_maskz_cvtps_pd(-1, lanes);
#elif defined(__AVX2__) && OGIVE_BYTES == 32
  if constexpr (sizeof lanes == 16) return _mm256_cvtps_pd(lanes);
#endif
  return __builtin_convertvector(lanes, Vector<double>);
}

// The float that is as wide as T.
template <class T>
using Real = std::conditional_t<sizeof(T) == 8, double, float>;

// The nearest floats. Before AVX-512, x86 has no instruction for 64-bit integers, so each half is
// made the mantissa of a power of two, and those powers are subtracted.
template <class T>
Vector<Real<T>> as_reals(Vector<T> x) {
#if defined(__SSE2__) && !defined(__AVX512DQ__)
  if constexpr (!kIsFloat<T> && sizeof(T) == 8) {
    constexpr uint64_t kSign = std::is_signed_v<T> ? 0x80000000 : 0;
    const auto bits = Vector<uint64_t>(x);
    const auto low = Vector<double>((bits & 0xffffffff) | 0x4330000000000000);
    const auto high = Vector<double>((bits >> 32) ^ (0x4530000000000000 | kSign));
    return high - (0x1p84 + 0x1p32 * kSign + 0x1p52) + low;
  }
#endif
  return __builtin_convertvector(x, Vector<Real<T>>);
}

// Plain loads: AVX2's gather instructions measured slower on Zen 3.
template <class V, class T>
V gather(const T* table, const int32_t* indices) {
  V found;
#if defined(__AVX512DQ__)
  // GCC would put a vector this wide together in memory, and the load would wait for every store.
  if constexpr (sizeof(V) == 64) {
    using Half = typename VectorOf<T, 32 / sizeof(T)>::type;
    const auto low = __m256i(gather<Half>(table, indices));
    const auto high = __m256i(gather<Half>(table, indices + 32 / sizeof(T)));
    return V(_mm512_maskz_inserti64x4(-1, _mm512_castsi256_si512(low), high, 1));
  }
#endif
  for (size_t lane = 0; lane < sizeof(V) / sizeof(T); ++lane) found[lane] = table[indices[lane]];
  return found;
}

// A bit for each lane of a vector of int32: set if it is negative, as a true comparison is.
template <class V>
unsigned signs(V lanes) {
#if defined(__AVX512DQ__)
  if constexpr (sizeof lanes == 64) return _mm512_movepi32_mask(__m512i(lanes));
#endif
#if defined(__AVX2__)
  if constexpr (sizeof lanes == 32) return _mm256_movemask_ps(__m256(lanes));
#endif
#if defined(__SSE2__)
  if constexpr (sizeof lanes == 16) return _mm_movemask_ps(__m128(lanes));
#endif
  unsigned bits = 0;
  for (size_t lane = 0; lane < sizeof lanes / 4; ++lane)
    bits |= uint32_t(lanes[lane]) >> 31 << lane;
  return bits;
}

// The same for a vector of int32 or of int64.
template <class V>
unsigned lane_signs(V lanes) {
  if constexpr (sizeof lanes[0] == 4) {
    return signs(lanes);
  } else {
#if defined(__AVX512DQ__)
    if constexpr (sizeof lanes == 64) return _mm512_movepi64_mask(__m512i(lanes));
#endif
#if defined(__AVX2__)
    if constexpr (sizeof lanes == 32) return _mm256_movemask_pd(__m256d(lanes));
#endif
#if defined(__SSE2__)
    if constexpr (sizeof lanes == 16) return _mm_movemask_pd(__m128d(lanes));
#endif
    return signs(__builtin_convertvector(lanes, Indices<int64_t>));
  }
}

template <class V>
bool any(V lanes) {
#if defined(__SSE2__)
  if constexpr (sizeof lanes >= 16) return signs(lanes);
#endif
  const auto words = typename VectorOf<uint64_t, sizeof lanes / 8>::type(lanes);
  uint64_t all = 0;
  for (size_t i = 0; i < sizeof lanes / 8; ++i) all |= words[i];
  return all & 0x8000000080000000;
}

// An array that frees itself.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t size, bool zeroed = true)
      : data_(static_cast<T*>(zeroed ? calloc(size + 1, sizeof(T))
                                     : malloc((size + 1) * sizeof(T)))) {
    if (!data_) throw_out_of_memory();
  }
  Scratch(Scratch&& other) : data_(other.data_) { other.data_ = nullptr; }
  ~Scratch() { free(data_); }
  operator T*() const { return data_; }

 private:
  T* data_;
};

}  // namespace
}  // namespace ogive
