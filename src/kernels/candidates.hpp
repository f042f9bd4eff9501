// The candidate loops of two searches. kl.py and mse.py, in src/ogive/calibration/, define them.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// A window of `width` bins from `start`, which may overhang, cut into `levels` equal cells.
class Window {
 public:
  Window(const Running* running, int64_t bins, int64_t start, int64_t width, int64_t levels)
      : running_(running),
        start_(start),
        first_(greater<int64_t>(start, 0)),
        last_(lesser(start + width, bins) - 1),
        step_(double(width) / levels),
        below_(running[first_].mass),
        above_(running[bins].mass - running[last_ + 1].mass) {}

  // No cell's share is negative, so the sum stops at `ceiling`. The likely largest come first.
  double divergence(int64_t mode, double ceiling) const {
    const int64_t first = cell_at(first_), last = __builtin_ceil((last_ + 1 - start_) / step_);
    // The cells up to `left` and from `right` touch an end bin, where the clipped mass lies.
    const int64_t left = lesser<int64_t>(__builtin_ceil((first_ + 1 - start_) / step_), last);
    const int64_t right = greater(cell_at(last_), left);
    double sum = add_cells<true>(first, left, 0, ceiling);
    sum = add_cells<true>(right, last, sum, ceiling);
    const int64_t middle = lesser(greater<int64_t>(cell_at(mode) - 1, left), right);
    return add_cells<false>(left, middle, add_cells<false>(middle, right, sum, ceiling), ceiling);
  }

 private:
  static double entropy(double mass) { return mass > 0 ? mass * __builtin_log(mass) : 0; }
  int64_t cell_at(int64_t edge) const { return __builtin_floor((edge - start_) / step_); }
  double place(int64_t cell) const {
    return lesser(greater(start_ + cell * step_, double(first_)), double(last_ + 1));
  }

  Running up_to(double place) const {
    const int64_t bin = lesser<int64_t>(place, last_);
    const Running &low = running_[bin], &high = running_[bin + 1];
    const double share = place - bin;
    return {low.mass + share * (high.mass - low.mass),
            low.occupied + share * (high.occupied - low.occupied),
            low.entropy + share * (high.entropy - low.entropy)};
  }

  template <bool kAtEnd>
  double add_cells(int64_t cell, int64_t stop, double sum, double ceiling) const {
    double from = place(cell);
    Running before = up_to(from);
    while (cell < stop && sum < ceiling) {
      // Cells inside one bin have one density, so together they count as a single cell.
      cell = step_ < 0.5 ? lesser(greater(cell + 1, cell_at(int64_t(from) + 1)), stop) : cell + 1;
      const double to = place(cell);
      const Running after = up_to(to);
      const double own = after.mass - before.mass;
      Running seen = {own, after.occupied - before.occupied, after.entropy - before.entropy};
      if constexpr (kAtEnd) {
        add_clipped(seen, first_, first_ == last_ ? below_ + above_ : below_, from, to);
        if (first_ != last_) add_clipped(seen, last_, above_, from, to);
      }
      if (seen.mass > 0) {
        if (!(own > 0)) return kHighest<double>;
        sum += seen.entropy - seen.mass * __builtin_log(own / seen.occupied);
      }
      from = to, before = after;
    }
    return sum;
  }

  void add_clipped(Running& seen, int64_t bin, double clipped, double from, double to) const {
    const double share = lesser(to, double(bin + 1)) - greater(from, double(bin));
    if (!(share > 0 && clipped > 0)) return;
    const double count = running_[bin + 1].mass - running_[bin].mass;
    seen.mass += share * clipped;
    seen.occupied += share * (1 - (running_[bin + 1].occupied - running_[bin].occupied));
    seen.entropy += share * (entropy(count + clipped) - entropy(count));
  }

  const Running* const running_;
  const int64_t start_, first_, last_;
  const double step_, below_, above_;
};

inline void find_divergences(const Running* running, size_t bins, int64_t mode, int64_t levels,
                             const int64_t* windows, size_t count, double ceiling, double* out) {
  for (size_t i = 0; i < count; ++i) {
    const int64_t start = windows[2 * i], width = windows[2 * i + 1];
    const bool overlaps = width > 0 && start < int64_t(bins) && start + width > 0;
    out[i] = overlaps ? Window(running, bins, start, width, levels).divergence(mode, ceiling)
                      : kHighest<double>;
  }
}

inline void sum_gains(const double* tails, size_t size, const int64_t* guide, size_t keys,
                      int64_t first_key, const double* scales, size_t rows, size_t width,
                      double* out) {
  const double *lows = tails, *highs = lows + size, *masses = highs + size,
               *moments = masses + size, *bends = moments + size;
  for (size_t row = 0; row < rows; ++row, out += width) {
    const double scale = scales[row];
    double sum = out[0] = 0;
    size_t cell = 0;
    for (int64_t level = 1; level < int64_t(width); ++level) {
      const double place = scale * (level - 0.5);
      const int64_t key = greater<int64_t>((load<int64_t>(&place) >> 42) - first_key, 0);
      cell = lesser(greater<size_t>(cell, guide[lesser<size_t>(key, keys - 1)]), size - 1);
      while (cell + 1 < size && highs[cell] <= place) ++cell;
      const double inside = greater(place, lows[cell]) - lows[cell];
      sum += moments[cell] - place * masses[cell] + bends[cell] * inside * inside;
      out[level] = 2 * scale * sum;
    }
  }
}

}  // namespace
}  // namespace ogive
