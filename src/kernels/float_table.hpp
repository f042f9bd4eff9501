// Counts float32 values by their leading bits, into the cells that float_pages.hpp gives them.
#pragma once

#include "batches.hpp"
#include "float_pages.hpp"

namespace ogive {
namespace {

class FloatCounter {
 public:
  // Counts gather in `narrow`, if it is given: a zeroed table, more of which fits the first cache.
  FloatCounter(const Pages& pages, int16_t* ranked, int64_t* counts, uint32_t* narrow)
      : pages_(pages),
        counts_(counts),
        narrow_(narrow),
        directory_(pages, ranked, counts, specials_) {}

  void add(const float* values, const int64_t* weights, size_t size, float* extremes) {
    const bool is_even = !weights && pages_.coarse == kCoarse && pages_.fine[0] == kFine &&
                         pages_.fine[pages_.ranks - 1] == kFine;
    for (size_t start = 0; start < size; start += kBatch) {
      const size_t count = lesser(kBatch, size - start);
      prefetch_batch(values, start, size);
      const float* batch = values + start;
      float rest[kBatch];
      if (count < kBatch) {
        for (float& padding : rest) padding = batch[0];
        batch = static_cast<float*>(memcpy(rest, batch, count * sizeof(float)));
      }
      if (is_even && (narrow_ ? try_runs(batch, narrow_) : try_runs(batch, counts_))) {
        if (count < kBatch) count_waiting(count);
        continue;
      }
      count_waiting();
      count_anywhere(batch, weights ? weights + start : nullptr, count);
    }
    count_waiting(), empty_narrow();
    for (size_t i = 0; i < 4 * kSpread; ++i) counts_[i / kSpread] += specials_[i];
    for (size_t i = 4; is_even && i < 4 + kSpread; ++i) counts_[0] += counts_[i], counts_[i] = 0;
    for (size_t lane = 0; lane < kWidth; ++lane) {
      extremes[0] = lesser(extremes[0], value_of(lows_[lane]));
      extremes[1] = greater(extremes[1], value_of(highs_[lane]));
    }
  }

 private:
  using Keys = Vector<int32_t>;
  // Zero, NaN and each infinity have a cell for each lane, so that repeats do not stall.
  static constexpr size_t kWidth = kLanes<int32_t>, kSpread = 16;
  // The pages of a whole tensor, for which there is a faster path.
  static constexpr int kCoarse = 7, kFine = 10;

  static float value_of(int32_t key) {
    const uint32_t bits = key < 0 ? 0x80000000u - key : key;
    return load<float>(&bits);
  }

  static Keys lanes_from(int32_t first) {
    Keys lanes;
    for (size_t lane = 0; lane < kWidth; ++lane) lanes[lane] = first + lane;
    return lanes;
  }

  template <class Count>
  bool try_runs(const float* values, Count* table) {
    const bool has_room = directory_.runs[0].has_room | directory_.runs[1].has_room;
    if (!is_waiting_) return locate_in_runs<false, true>(values, table);
    has_narrow_ = narrow_;
    return has_room ? locate_in_runs<true, true>(values, table)
                    : locate_in_runs<true, false>(values, table);
  }

  // In each side's run, and between the two, a cell follows from its key with no look-up. If a
  // batch is all there, its cells wait, and are counted while the next batch's are found: the two
  // jobs use different parts of the processor. Zeros borrow the coarse page of NaN's keys.
  template <bool kIsWaiting, bool kHasRoom, class Count>
  bool locate_in_runs(const float* values, Count* table) {
    const Run above = directory_.runs[0], below = directory_.runs[1];
    const Keys zero{}, spread = lanes_from(4), coarse_origin = zero + (4 + (256 << kCoarse));
    // Shifted so that one signed comparison finds the keys between the runs.
    const uint32_t shift = 0x80000000u + below.inner;
    const int32_t first_fine = shift + above.inner;
    Keys least = zero + kInfiniteKey, most = -least, unranked{};
#pragma GCC unroll 2
    for (size_t i = 0; i < kBatch; i += kWidth) {
      if constexpr (kIsWaiting) {
        // Eight at a time, which is as many as stay in registers.
        constexpr size_t kHeld = kWidth < 8 ? kWidth : 8;
#pragma GCC unroll 2
        for (size_t first = i; first < i + kWidth; first += kHeld) {
          ptrdiff_t cells[kHeld];
#pragma GCC unroll 8
          for (size_t lane = 0; lane < kHeld; ++lane) cells[lane] = waiting_[first + lane];
#pragma GCC unroll 8
          for (const ptrdiff_t cell : cells) ++table[cell];
        }
      }
      const Keys bits = load<Keys>(values + i), sign = bits >> 31;
      const Keys key = ((bits & 0x7fffffff) ^ sign) - sign, is_zero = key == 0;
      least = lesser(least, key), most = greater(most, key);
      const Keys is_coarse = Keys(Vector<uint32_t>(key) + shift) < first_fine;
      if constexpr (kHasRoom) {
        const Keys has_room = above.has_room ^ (sign & (above.has_room ^ below.has_room));
        unranked |= is_coarse & ~is_zero & has_room;
      }
      const Keys fine =
          (key >> (23 - kFine)) + above.origin + (sign & (below.origin - above.origin));
      const Keys coarse = is_zero ? spread : (key >> (23 - kCoarse)) + coarse_origin;
      store(waiting_ + i, is_coarse ? coarse : fine);
    }
    is_waiting_ = !any(unranked | (most >= above.outer) | (least < -below.outer));
    if (is_waiting_) lows_ = lesser(lows_, least), highs_ = greater(highs_, most);
    return is_waiting_;
  }

  void count_waiting(size_t count = kBatch) {
    if (is_waiting_) add_batch<int64_t, NoWeight>(waiting_, nullptr, count, counts_, 0, 1);
    is_waiting_ = false;
  }

  void empty_narrow() {
    using Counts = Vector<uint32_t>;
    for (size_t start = 0, size = pages_.cells(); has_narrow_ && start < size; start += 64) {
      Counts all{};
      for (size_t i = 0; i < 64; i += kWidth) all |= load<Counts>(narrow_ + start + i);
      if (!any(Keys(all != 0))) continue;
      for (size_t i = start, end = lesser(start + 64, size); i < end; ++i) counts_[i] += narrow_[i];
      memset(narrow_ + start, 0, 64 * sizeof *narrow_);
    }
    has_narrow_ = false;
  }

  // What is not finite, and zero, get keys from infinity's up.
  void count_anywhere(const float* values, const int64_t* weights, size_t count) {
    directory_.index();
    alignas(64) int32_t keys[kBatch];
    const Keys limit = Keys{} + kInfiniteKey, spread = lanes_from(kInfiniteKey);
    constexpr int32_t kKind = kSpread;
    for (size_t i = 0; i < count; i += kWidth) {
      const Keys bits = load<Keys>(values + i), sign = bits >> 31, magnitude = bits & 0x7fffffff;
      const Keys key = (magnitude ^ sign) - sign, finite = magnitude < limit;
      lows_ = lesser(lows_, finite ? key : limit), highs_ = greater(highs_, finite ? key : -limit);
      const Keys kind = magnitude > limit ? Keys{} + kKind : (sign & -kKind) + 3 * kKind;
      store(keys + i, finite ? (magnitude == 0 ? spread : key) : spread + kind);
    }
    for (size_t i = 0; i < count; ++i) {
      const ptrdiff_t key = keys[i];
      if (__builtin_expect(!directory_.has_cell(key), 0))
        empty_narrow(), directory_.promote(key >> 23);
      directory_.cell(key) += weights ? weights[i] : 1;
    }
  }

  const Pages pages_;
  int64_t* const counts_;
  uint32_t* const narrow_;
  int64_t specials_[4 * kSpread] = {};
  Directory directory_;
  Keys lows_ = Keys{} + kInfiniteKey, highs_ = -lows_;
  alignas(64) int32_t waiting_[kBatch];
  bool is_waiting_ = false, has_narrow_ = false;
};

inline void count_floats(Span values, size_t rows, const int64_t* weights, Pages pages,
                         int16_t* ranked, int64_t* counts, float* extremes) {
  const size_t length = values.size / rows;
  const bool repays_narrow = length > pages.cells();
  const Scratch<uint32_t> narrow(repays_narrow ? pages.cells() + 64 : 0);
  for (size_t row = 0; row < rows; ++row) {
    FloatCounter(pages, ranked + row * 2 * pages.ranks, counts + row * pages.cells(),
                 repays_narrow ? +narrow : nullptr)
        .add(static_cast<float*>(values.data) + row * length,
             weights ? weights + row * length : nullptr, length, extremes + 2 * row);
  }
}

}  // namespace
}  // namespace ogive
