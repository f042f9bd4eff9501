// Radix selection within one row that is in memory: count by cell, copy out only the cells that
// hold a wanted rank, and go on inside each of those.
#pragma once

#include "batches.hpp"

namespace ogive {
namespace {

// Rank is int64, or double for such weights. The order of the additions is the same on any build.
template <class T, class Rank, bool kWeighted>
class RowSelector {
 public:
  RowSelector(size_t length, size_t requests)
      : length_(length),
        requests_(requests),
        values_(2 * length, false),
        weights_(kWeighted ? 2 * length : 0, false),
        cells_(length, false),
        next_(requests, false),
        parts_(requests + 1, false) {}

  // Writes, for each rank, the least value with more weight than that at or below it; or, if there
  // is none, the greatest value that has weight.
  void select(const T* values, const Rank* weights, uint32_t size, const Rank* ranks, T* found) {
    if (!size) return void(memset(found, 0, requests_ * sizeof(T)));
    ranks_ = ranks, found_ = found;
    for (size_t request = 0; request < requests_; ++request) next_[request] = request - 1;
    parts_[0] = {values, weights, 0, size, 0, int32_t(requests_) - 1, 0};
    for (waiting_ = 1; waiting_;) {
      const Part part = parts_[--waiting_];
      part.size <= kFew ? answer_by_sorting(part) : split(part);
    }
  }

 private:
  static constexpr uint32_t kFew = 16, kMostCells = 2048, kUnwanted = -1;
  // With up to this many wanted cells, comparing vectors with each beats looking every cell up.
  static constexpr size_t kMostCompared = kLanes<int32_t>;

  // Values that are neighbours in order. Its cells go to `start`, in alternate halves of scratch.
  struct Part {
    const T* values;
    const Rank* weights;
    uint32_t start, size, depth;
    int32_t first_request;  // a list, through `next_`
    Rank below;
  };

  // Which of `count` entries, whose own weights are `sums_`, holds each rank.
  template <class Take>
  void place_requests(const Part& part, uint32_t count, Take take) {
    uint32_t last = count - 1;
    cumulative_[0] = part.below;
    Rank running = part.below;
    for (uint32_t i = 0; i < count; ++i) cumulative_[i + 1] = running += sums_[i];
    while (last && !(sums_[last] > 0)) --last;
    for (int32_t request = part.first_request, next; request >= 0; request = next) {
      uint32_t at = 0;
      for (uint32_t step = 1u << (31 - __builtin_clz(last | 1)); step; step /= 2) {
        const uint32_t further = lesser(at + step, last);
        at = cumulative_[further] <= ranks_[request] ? further : at;
      }
      next = next_[request];
      take(request, at);
    }
  }

  // Counting the values before each one has no branch to mispredict, and keeps ties in order.
  void answer_by_sorting(const Part& part) {
    T ordered[kFew] = {};
    T padded[kFew] = {};
    memcpy(padded, part.values, part.size * sizeof(T));
    Signed<T> places[kFew];
    for (uint32_t first = 0; first < part.size; first += kLanes<T>) {
      const auto x = load<Vector<T>>(padded + first);
      Vector<Signed<T>> position, place{};
      for (size_t lane = 0; lane < kLanes<T>; ++lane) position[lane] = first + lane;
      for (Signed<T> j = 0; j < Signed<T>(part.size); ++j) {
        const Vector<Signed<T>> if_earlier = padded[j] <= x, if_later = padded[j] < x;
        place -= j < position ? if_earlier : if_later;
      }
      store(places + first, place);
    }
    for (uint32_t i = 0; i < part.size; ++i) {
      ordered[places[i]] = padded[i];
      sums_[places[i]] = kWeighted ? part.weights[i] : 1;
    }
    place_requests(part, part.size,
                   [&](int32_t request, uint32_t at) { found_[request] = ordered[at] + 0; });
  }

  // Equal widths suit most floats; equal numbers of keys, every other time, bound the depth.
  uint32_t find_cells(const Part& part, T low, T high) {
    unsigned bits = 4;
    while (4u << bits < part.size && 1u << bits < kMostCells) ++bits;
    const uint32_t last = (1u << bits) - 1;
    const T* __restrict values = part.values;
    int32_t* __restrict cells = cells_;
    if constexpr (kIsFloat<T>) {
      const T scale = T(last) / (high - low), top = T(last);
      if (part.depth % 2 == 0 && scale > 0 && scale < kHighest<T>) {
        for (size_t i = 0, size = part.size; i < size; ++i)
          cells[i] = lesser(greater((values[i] - low) * scale, T(0)), top);
        return last + 1;
      }
    }
    const uint64_t span = RadixLocator<T>::key(high) - RadixLocator<T>::key(low);
    const unsigned shift = greater(64u - __builtin_clzll(span | 1), bits) - bits;
    RadixLocator<T>(low, shift, last)(values, part.size, cells);
    return last + 1;
  }

  void split(const Part& part) {
    T ends[2];
    find_extremes(part.values, part.size, ends);
    if (!(ends[0] < ends[1]) || part.depth > 64) {
      for (int32_t request = part.first_request; request >= 0; request = next_[request])
        found_[request] = ends[0];
      return;
    }
    const uint32_t count = find_cells(part, ends[0], ends[1]);
    const int32_t* __restrict cells = cells_;
    for (uint32_t cell = 0; cell < count; ++cell)
      sizes_[cell] = 0, sums_[cell] = 0, owners_[cell] = kUnwanted;
    for (size_t i = 0, size = part.size; i < size; ++i) {
      ++sizes_[cells[i]];
      if constexpr (kWeighted) sums_[cells[i]] += part.weights[i];
    }
    if constexpr (!kWeighted) {
      for (uint32_t cell = 0; cell < count; ++cell) sums_[cell] = sizes_[cell];
    }
    T* const values = values_ + part.depth % 2 * length_;
    Rank* const weights = weights_ + (kWeighted ? part.depth % 2 * length_ : 0);
    uint32_t start = part.start;
    int32_t wanted[kMostCompared];
    size_t wanted_count = 0;
    place_requests(part, count, [&](int32_t request, uint32_t cell) {
      if (owners_[cell] == kUnwanted) {
        wanted[wanted_count++ % kMostCompared] = cell;
        parts_[owners_[cell] = waiting_++] = {values + start,
                                              kWeighted ? weights + start : nullptr,
                                              start,
                                              sizes_[cell],
                                              part.depth + 1,
                                              -1,
                                              cumulative_[cell]};
        start += sizes_[cell], sizes_[cell] = start - sizes_[cell];  // from now on, where to write
      }
      next_[request] = parts_[owners_[cell]].first_request;
      parts_[owners_[cell]].first_request = request;
    });
    const auto copy = [&](size_t i) {
      const uint32_t to = sizes_[cells[i]]++;
      values[to] = part.values[i];
      if constexpr (kWeighted) weights[to] = part.weights[i];
    };
    size_t i = 0;
    for (; wanted_count <= kMostCompared && i + 64 <= part.size; i += 64) {
      for (uint64_t hits = among(cells + i, wanted, wanted_count); hits; hits &= hits - 1)
        copy(i + __builtin_ctzll(hits));
    }
    for (; i < part.size; ++i) {
      if (__builtin_expect(owners_[cells[i]] != kUnwanted, 0)) copy(i);
    }
  }

  // A bit for each of 64 cells: set if it is one of the wanted.
  static uint64_t among(const int32_t* cells, const int32_t* wanted, size_t count) {
    constexpr size_t kWidth = kLanes<int32_t>;
    Vector<uint32_t> nearest[64 / kWidth];
    for (auto& each : nearest) each = Vector<uint32_t>{} + 1;
    for (size_t j = 0; j < count; ++j) {
      for (size_t k = 0; k < 64 / kWidth; ++k) {
        const auto some = load<Vector<uint32_t>>(cells + k * kWidth);
        nearest[k] = lesser(nearest[k], some ^ uint32_t(wanted[j]));
      }
    }
    uint64_t hits = 0;
    for (size_t k = 0; k < 64 / kWidth; ++k)
      hits |= uint64_t{signs(Vector<int32_t>(nearest[k] - 1))} << k * kWidth;
    return hits;
  }

  const size_t length_, requests_;
  const Scratch<T> values_;
  const Scratch<Rank> weights_;
  const Scratch<int32_t> cells_, next_;
  const Scratch<Part> parts_;
  size_t waiting_;
  const Rank* ranks_;
  T* found_;
  uint32_t sizes_[kMostCells], owners_[kMostCells];
  Rank sums_[kMostCells], cumulative_[kMostCells + 1];
};

// NumPy's interpolation, from the nearer end, which is monotone and exact at both. An integer
// result is a time, and stops short at a whole tick.
template <class Out, class T>
Out between(T lower, T upper, double blend) {
  const T end = blend < 0.5 ? lower : upper;
  const double share = blend < 0.5 ? blend : blend - 1;
  if constexpr (kIsFloat<T>) {
    if (upper - lower < kHighest<T>) return end + (upper - lower) * Out(share);
    // The step overflowed, or an end is infinite. Between both infinities there is only NaN.
    return blend == 0 ? lower : lower * (1 - blend) + upper * blend;
  } else {
    const uint64_t step = uint64_t(upper) - uint64_t(lower);
    if constexpr (kIsFloat<Out>) return Out(end) + Out(step) * Out(share);
    const uint64_t move = step * lesser(__builtin_fabs(share), 0.5);
    return share < 0 ? uint64_t(end) - move : uint64_t(end) + move;
  }
}

}  // namespace
}  // namespace ogive
