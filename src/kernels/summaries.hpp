// The two loops over the entries of quantile summaries. What to spend, and when, is Python's.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

// Each side adds the bounds of its nearest entries. Neither side is empty.
template <class T>
size_t merge_entries(Summary first, Summary second, Summary out) {
  const T* a = static_cast<const T*>(first.values.data);
  const T* b = static_cast<const T*>(second.values.data);
  const size_t a_size = first.values.size, b_size = second.values.size;
  const auto share = [](const Summary& side, size_t next, bool present) {
    const size_t after = next + present;
    const double up_to = after ? side.ranks[after - 1].least_up_to : 0;
    if (next == side.values.size) return Rank{0, up_to, up_to};
    return Rank{present * side.ranks[next].least_at, up_to, side.ranks[next].most_below};
  };
  size_t i = 0, j = 0, size = 0;
  for (; i < a_size || j < b_size; ++size) {
    const T x = i < a_size ? a[i] : b[j], y = j < b_size ? b[j] : a[i];
    const bool in_a = (i < a_size) & !(y < x), in_b = (j < b_size) & !(x < y);
    const Rank p = share(first, i, in_a), q = share(second, j, in_b);
    static_cast<T*>(out.values.data)[size] = lesser(x, y);
    out.ranks[size] = {p.least_at + q.least_at, p.least_up_to + q.least_up_to,
                       p.most_below + q.most_below};
    i += in_a, j += in_b;
  }
  return size;
}

// Keeps both ends and the fewest entries between them that open no gap wider than `gap`.
size_t prune_summary(const Rank* ranks, size_t size, double gap, int64_t* kept) {
  if (!size) return 0;
  size_t count = 0;
  kept[count++] = 0;
  double reach = ranks[0].least_up_to + gap;
  for (size_t i = 1; i + 1 < size; ++i) {
    if (ranks[i + 1].most_below > reach) {
      kept[count++] = i;
      reach = ranks[i].least_up_to + gap;
    }
  }
  if (size > 1) kept[count++] = size - 1;
  return count;
}

}  // namespace
}  // namespace ogive
