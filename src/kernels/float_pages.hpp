// Where each float32 is counted in one channel's table. src/ogive/calibration/table.py has the
// layout. A key numbers the floats in order, with 0 for both zeros; a binade is 2^23 keys.
#pragma once

#include "vectors.hpp"

namespace ogive {
namespace {

constexpr int32_t kInfiniteKey = 0x7f800000;

// A side's innermost ranked binades that lie next to each other. `inner` and `outer` are magnitudes
// of keys, and `origin` is key 0's cell, were the pages to reach that far.
struct Run {
  int32_t inner, outer, origin;
  int32_t has_room;  // all ones if only some ranks are taken, so that no binade is coarse yet
};

// Side 1 is the negative one. A height counts a side's binades from zero outwards.
class Directory {
 public:
  Directory(const Pages& pages, int16_t* ranked, int64_t* counts, int64_t* specials)
      : pages_(pages), ranked_(ranked), counts_(counts), specials_(specials) {
    find_run(0), find_run(1);
  }

  // Call it before asking for a key's cell. A small batch that stays in the runs never does.
  void index() {
    if (is_indexed_) return;
    index_side(0), index_side(1);
    point(kInfiniteKey >> 23, specials_, 23);
    is_indexed_ = true;
  }

  // False if the key's binade would rank, and must be promoted first.
  bool has_cell(ptrdiff_t key) const { return origins_[(key >> 23) + 256]; }
  int64_t& cell(ptrdiff_t key) const {
    const ptrdiff_t entry = (key >> 23) + 256;
    return *reinterpret_cast<int64_t*>(origins_[entry] + 8 * (key >> shifts_[entry]));
  }
  int64_t* coarse_page(int binade) const { return counts_ + 4 + ((binade + 256) << pages_.coarse); }

  // Every page further in moves down one rank, and the last goes to its coarse page.
  [[gnu::noinline]] void promote(int binade) {
    const int side = binade < 0, height = binade_at(side, binade);
    int16_t* heights = ranked_ + side * pages_.ranks;
    size_t rank = pages_.ranks;
    for (; rank && heights[rank - 1] < height; --rank) {
      if (heights[rank - 1] < 0) continue;
      const bool last = rank == pages_.ranks;
      int64_t* from = fine_page(side, rank - 1);
      int64_t* to = last ? coarse_page(binade_at(side, heights[rank - 1])) : fine_page(side, rank);
      const int bits = pages_.fine[rank - 1];
      const int lost = bits - (last ? pages_.coarse : pages_.fine[rank]);
      if (!lost) memcpy(to, from, sizeof *from << bits);
      for (int cell = 0; lost && cell < 1 << bits; ++cell) to[cell >> lost] += from[cell];
      memset(from, 0, sizeof *from << bits);
      if (!last) heights[rank] = heights[rank - 1];
    }
    heights[rank] = height;
    index_side(side), find_run(side);
  }

  Run runs[2];

 private:
  static int binade_at(int side, int height) { return side ? ~height : height; }

  int64_t* fine_page(int side, size_t rank) const {
    size_t before = 0;
    for (size_t outer = 0; outer < rank; ++outer) before += 1 << pages_.fine[outer];
    const size_t offset = side ? before : 2 * pages_.fine_cells - before - (1 << pages_.fine[rank]);
    return coarse_page(256) + offset;
  }

  void point(int binade, int64_t* page, int bits) {
    origins_[binade + 256] = uintptr_t(page) - 8 * (ptrdiff_t{binade} * (1 << bits));
    shifts_[binade + 256] = 23 - bits;
  }

  void index_side(int side) {
    const int16_t* heights = ranked_ + side * pages_.ranks;
    for (int height = 0; height < 255; ++height) {
      const int binade = binade_at(side, height);
      point(binade, coarse_page(binade), pages_.coarse);
      if (height > heights[pages_.ranks - 1]) origins_[binade + 256] = 0;
    }
    for (size_t rank = 0; rank < pages_.ranks && heights[rank] >= 0; ++rank)
      point(binade_at(side, heights[rank]), fine_page(side, rank), pages_.fine[rank]);
  }

  void find_run(int side) {
    const int16_t* heights = ranked_ + side * pages_.ranks;
    size_t used = 0;
    while (used < pages_.ranks && heights[used] >= 0) ++used;
    runs[side] = {1 - side, 1 - side, 0, used && used < pages_.ranks ? -1 : 0};
    if (!used) return;
    size_t rank = used - 1;
    runs[side].inner = greater(heights[rank] << 23, 1 - side);  // zero is in no run
    while (rank && heights[rank - 1] == heights[rank] + 1) --rank;
    // The outermost negative binade starts at minus infinity, which is not for a run to count.
    runs[side].outer = lesser((heights[rank] + 1) << 23, kInfiniteKey - side);
    runs[side].origin =
        fine_page(side, rank) - counts_ - binade_at(side, heights[rank]) * (1 << pages_.fine[rank]);
  }

  const Pages pages_;
  int16_t* const ranked_;
  int64_t *const counts_, *const specials_;
  bool is_indexed_ = false;
  uintptr_t origins_[512];  // the address of key 0's cell, were the page to reach that far
  uint8_t shifts_[512];
};

}  // namespace
}  // namespace ogive
