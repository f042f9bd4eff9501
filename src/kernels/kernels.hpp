// What each instruction-set build offers. Kernels fill buffers that they are handed; module.cpp
// checks types and sizes first.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ogive {

enum class Type { none, u8, u16, i32, i64, u64, f32, f64 };

// Contiguous, aligned and in native byte order.
struct Span {
  void* data;
  size_t size;
  Type type;
};

// One axis of a grid of slots.
struct Dimension {
  Span values, thresholds;
};

// An entry of a quantile summary: bounds on the weight at, up to, and strictly below its value.
struct Rank {
  double least_at, least_up_to, most_below;
};

struct Summary {
  Span values;
  Rank* ranks;
};

// How many leading mantissa bits the pages of a table of floats resolve.
struct Pages {
  int coarse;
  const uint8_t* fine;  // by rank
  size_t ranks, fine_cells;
  [[gnu::always_inline]] size_t cells() const { return 4 + (512 << coarse) + 2 * fine_cells; }
};

// Sums over the bins before an edge: of the counts, of those above zero, and of count * log(count).
struct Running {
  double mass, occupied, entropy;
};

// Slot 0 takes what is no greater than bucket `below`, and each of the next `buckets` has a slot.
// A negative value's slot is `negatives` further on.
struct LogWindow {
  int32_t scale, below, buckets, negatives;
};

// Of floats: the weighted sum, the least magnitude above zero, the extremes, and the least weight.
struct Measures {
  double sum, least, low, high, lightest;
};

// The bytes that give delimited text its form. Those that it lacks are negative.
struct Syntax {
  uint8_t delimiter;
  int quote, escape;
};

// The first rows of a text, up to any that is unfinished, has an escape, spans lines, or has a
// quote that encloses no field.
struct PlainRows {
  size_t size, rows, cells;
};

// Runs of values. Without `starts` and `sizes`, they are the rows of a matrix.
struct Runs {
  size_t count, longest;
  const int64_t *starts, *sizes;
};

// A locator that outlives one call, with its tables. One thread may use it at a time.
struct KeptLocator {
  void (*count_slots)(const KeptLocator* self, Span values, Span sums);
  void (*find_slots)(const KeptLocator* self, Span values, int32_t nan_slot, Span out);
  void (*destroy)(KeptLocator* self);
};

// Of m ascending thresholds, a value's slot is the number at or below it; NaN's slot is m + 1.
// `sums` is int64 with no weights or int64 weights (which wrap), and float64 otherwise.
struct Kernels {
  size_t (*extremes)(Span values, Span out);
  void (*count_slots)(Span values, Span thresholds, Span weights, Span sums);
  void (*count_radix)(Span values, Span lowest, unsigned shift, Span weights, Span sums);
  void (*count_patterns)(Span values, int64_t* sums);
  void (*flag_slots)(Span values, Span thresholds, const bool* wanted, bool* out);
  void (*find_slots)(Span values, Span thresholds, int32_t nan_slot, Span out);
  void (*count_grid)(const Dimension* dimensions, size_t count, Span outer, Span weights,
                     Span sums);
  size_t (*keep_odd_slots)(Span values, Span thresholds, Span weights, Span kept,
                           Span kept_weights);
  size_t (*find_outside)(Span values, Span ends, int64_t* positions);
  void (*select_ranks)(Span values, Runs runs, Span weights, Span ranks, Span found);
  void (*interpolate)(Span ends, size_t width, const double* blends, size_t blend_count, Span out);
  void (*split_cells)(Span values, Span lows, const uint8_t* shifts, unsigned bits, int32_t* cells,
                      int64_t* sizes, Span least, Span greatest);
  bool (*as_whole)(Span values, int32_t* out);
  void (*transpose)(Span from, size_t width, size_t stride, Span to);
  size_t (*compress)(Span values, const bool* keep, Span out);
  size_t (*merge_summaries)(Summary first, Summary second, bool same_values, Summary out);
  size_t (*summarise_sorted)(Span ordered, double absolute, double relative, Summary out);
  size_t (*prune_summary)(const Rank* ranks, size_t size, double absolute, double relative,
                          int64_t* kept);
  void (*count_floats)(Span values, size_t rows, const int64_t* weights, Pages pages,
                       int16_t* ranked, int64_t* counts, float* extremes);
  void (*find_divergences)(const Running* running, size_t bins, int64_t mode, int64_t levels,
                           const int64_t* windows, size_t count, double ceiling, double* out);
  void (*sum_gains)(const double* tails, size_t size, const int64_t* guide, size_t keys,
                    int64_t first_key, const double* scales, size_t rows, size_t width,
                    double* out);
  void (*count_logs)(Span values, Span table, LogWindow window, Span weights, Span sums,
                     Measures* out);
  Measures (*measure)(Span values, Span weights);
  // Reads up to 63 bytes past the text. If there are `ends`, they need room for 64 more than its
  // size.
  PlainRows (*mark_cells)(const uint8_t* text, size_t size, Syntax syntax, uint32_t* ends);
  KeptLocator* (*keep_locator)(Span thresholds, size_t values);
  void (*pack_known)(Span values, size_t rows, Span out, int64_t* known);
  bool (*scatter)(Span values, Span codes, Span places, Span out);
  void (*find_and_sum)(Span values, Span thresholds, int32_t nan_slot, int64_t* out, Span terms,
                       double* pairs);
  void (*fingerprint_numbers)(Span values, uint64_t* out);
  void (*raise_registers)(const uint64_t* prints, size_t size, uint8_t* registers, size_t count);
};

extern const Kernels baseline, avx2, avx512;

[[noreturn]] void throw_out_of_memory();

}  // namespace ogive
