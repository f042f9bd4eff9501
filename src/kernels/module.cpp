// Bindings: check that the buffers fit, release the GIL, and call the chosen build.
// src/ogive/_core.pyi documents each function.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <cstring>
#include <new>

#include "binding.hpp"

namespace ogive {

void throw_out_of_memory() { throw std::bad_alloc(); }

namespace {

using Input = Buffer<nb::ro>;
using Output = Buffer<>;
using Numbers = Buffer<const int64_t>;
using InputRanks = Buffer<const double, nb::shape<-1, 3>>;
using OutputRanks = Buffer<double, nb::shape<-1, 3>>;

std::atomic<const Kernels*> active{&baseline};

template <class Array>
Span span(const Array& array, bool allow_narrow = false) {
  if (!array.is_valid()) return {nullptr, 0, Type::none};
  const auto dtype = array.dtype();
  const Type type = dtype == nb::dtype<float>()                      ? Type::f32
                    : dtype == nb::dtype<double>()                   ? Type::f64
                    : dtype == nb::dtype<int32_t>()                  ? Type::i32
                    : dtype == nb::dtype<int64_t>()                  ? Type::i64
                    : dtype == nb::dtype<uint64_t>()                 ? Type::u64
                    : allow_narrow && dtype == nb::dtype<uint16_t>() ? Type::u16
                    : allow_narrow && dtype == nb::dtype<uint8_t>()  ? Type::u8
                                                                     : Type::none;
  void* data = const_cast<void*>(static_cast<const void*>(array.data()));
  require(type != Type::none, "no kernel takes this dtype");
  require(!array.size() || uintptr_t(data) % array.itemsize() == 0, "unaligned buffer");
  require(array.size() < size_t{1} << 31, "too long for 32-bit counters and slots");
  return {data, array.size(), type};
}

Span like(Span values, Span other, size_t size) {
  require(other.type == values.type && other.size == size, "wrong dtype or size");
  return other;
}

template <class Array>
Span typed_like(const Input& values, const Array& other) {
  return like(span(values), span(other), other.size());
}

// The data of a buffer with an element for each value; null if it is absent.
template <class Array>
auto* one_each(const Input& values, const Array& other) {
  require(!other.is_valid() || span(other).size == values.size(), "wrong size");
  return other.is_valid() ? other.data() : nullptr;
}

void check_sums(Span values, Span weights, Span sums) {
  const bool floats = weights.type == Type::f32 || weights.type == Type::f64;
  require(weights.type == Type::none ||
              ((floats || weights.type == Type::i64) && weights.size == values.size),
          "wrong dtype or size of weights");
  require(sums.size && sums.type == (floats ? Type::f64 : Type::i64), "wrong dtype of sums");
}

template <class Ranks>
Summary summary(Span values, const Ranks& ranks) {
  require(values.size && ranks.shape(0) == values.size, "wrong number of ranks");
  return {values, static_cast<Rank*>(span(ranks).data)};
}

Runs runs_of(const Input& values, size_t count, const Numbers& starts, const Numbers& sizes) {
  if (!starts.is_valid()) {
    require(values.ndim() == 2 && values.shape(0) == count, "wrong size");
    return {count, values.shape(1), nullptr, nullptr};
  }
  require(span(starts).size == count && span(sizes).size == count, "wrong size");
  Runs runs{count, 0, starts.data(), sizes.data()};
  for (size_t i = 0; i < count; ++i) {
    const size_t start = runs.starts[i], size = runs.sizes[i];
    require(start <= values.size() && size <= values.size() - start, "a run is outside the values");
    if (size > runs.longest) runs.longest = size;
  }
  return runs;
}

template <class Kernel, class... Arguments>
auto run(Kernel Kernels::* kernel, Arguments... arguments) {
  const nb::gil_scoped_release released;
  const StandardFloats standard;
  return (active.load()->*kernel)(arguments...);
}

#ifdef OGIVE_X86
// Two loops do little but wait for memory, and narrower code does that sooner.
const Kernels tuned_avx512 = [] {
  Kernels mixed = avx512;
  mixed.find_outside = avx2.find_outside;
  mixed.transpose = baseline.transpose;
  return mixed;
}();
#endif

// Null unless this processor, and its operating system, can run the named build.
const Kernels* find_build(const char* name) {
#ifdef OGIVE_X86
  // Every processor that has these has LZCNT too, for which older compilers cannot ask.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
  if (!strcmp(name, "avx2") && has_avx2) return &avx2;
  if (!strcmp(name, "avx512") && has_avx2 && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return &tuned_avx512;
  }
#endif
  return strcmp(name, "baseline") ? nullptr : &baseline;
}

void define(nb::module_& m) {
  const auto exact = nb::arg().noconvert();
  const auto optional = nb::arg().noconvert().none();

  m.def("supports", [](const char* name) { return find_build(name) != nullptr; });
  m.def("use", [](const char* name) {
    require(find_build(name), "unsupported instruction set");
    active = find_build(name);
  });
  m.def(
      "extremes",
      [](Input values, Output out) {
        return run(&Kernels::extremes, span(values), like(span(values), span(out), 2));
      },
      exact, exact);
  m.def(
      "count_slots",
      [](Input given, Input thresholds, Input weights, Output sums) {
        const Span values = span(given);
        check_sums(values, span(weights), span(sums));
        run(&Kernels::count_slots, values, like(values, span(thresholds), sums.size() - 2),
            span(weights), span(sums));
      },
      exact, exact, optional, exact);
  m.def(
      "count_radix",
      [](Input given, Input lowest, unsigned shift, Input weights, Output sums) {
        const Span values = span(given);
        check_sums(values, span(weights), span(sums));
        require(shift < 8 * given.itemsize(), "shift too large");
        run(&Kernels::count_radix, values, like(values, span(lowest), 1), shift, span(weights),
            span(sums));
      },
      exact, exact, exact, optional, exact);
  m.def(
      "count_patterns",
      [](Input values, Buffer<int64_t> sums) {
        require(values.itemsize() <= 2 && sums.size() == size_t{1} << 8 * values.itemsize(),
                "wrong dtype or size");
        run(&Kernels::count_patterns, span(values, true), sums.data());
      },
      exact, exact);
  m.def(
      "flag_slots",
      [](Input values, Input thresholds, Buffer<const bool> wanted, Buffer<bool> out) {
        require(out.size() == values.size(), "wrong size of output");
        run(&Kernels::flag_slots, span(values),
            like(span(values), span(thresholds), wanted.size() - 2), wanted.data(), out.data());
      },
      exact, exact, exact, exact);
  m.def(
      "find_slots",
      [](Input values, Input thresholds, int32_t nan_slot, Output out) {
        require(out.size() == values.size(), "wrong size of output");
        require(span(out, true).type <= Type::i64, "wrong dtype of output");
        run(&Kernels::find_slots, span(values), typed_like(values, thresholds), nan_slot,
            span(out, true));
      },
      exact, exact, nb::arg(), exact);
  m.def(
      "find_and_sum",
      [](Input values, Input thresholds, int32_t nan_slot, Buffer<int64_t> out, Input terms,
         Buffer<double> pairs) {
        one_each(values, terms);
        require(span(terms).type >= Type::f32 && span(pairs).size == 2 * (thresholds.size() + 2),
                "wrong dtype or size");
        run(&Kernels::find_and_sum, span(values), typed_like(values, thresholds), nan_slot,
            one_each(values, out), span(terms), pairs.data());
      },
      exact, exact, nb::arg(), exact, exact, exact);
  m.def(
      "count_grid",
      [](const std::vector<std::pair<Input, Input>>& given, Buffer<const int32_t> outer,
         Input weights, Output sums) {
        require(given.size() > !span(outer).size && given.size() <= 64,
                "wrong number of dimensions");
        const Input& first = given[0].first;
        std::vector<Dimension> dimensions;
        for (const auto& [values, thresholds] : given) {
          one_each(first, values);
          dimensions.push_back({span(values), typed_like(values, thresholds)});
        }
        check_sums(span(first), span(weights), span(sums));
        run(&Kernels::count_grid, dimensions.data(), dimensions.size(), span(outer), span(weights),
            span(sums));
      },
      exact, optional, optional, exact);
  m.def(
      "keep_odd_slots",
      [](Input values, Input thresholds, Input weights, Output kept, Output kept_weights) {
        one_each(values, weights);
        return run(&Kernels::keep_odd_slots, span(values), typed_like(values, thresholds),
                   span(weights), like(span(values), span(kept), values.size()),
                   like(span(weights), span(kept_weights), span(weights).size));
      },
      exact, exact, optional, exact, optional);
  m.def(
      "find_outside",
      [](Input values, Input ends, Buffer<int64_t> positions) {
        return run(&Kernels::find_outside, span(values), like(span(values), span(ends), 2),
                   one_each(values, positions));
      },
      exact, exact, exact);
  m.def(
      "select_ranks",
      [](Input values, Input weights, Input ranks, Output found, Numbers starts, Numbers sizes) {
        require(found.ndim() == 2 && found.shape(0) &&
                    (ranks.size() == found.size() || ranks.size() == found.shape(1)),
                "wrong size");
        const Runs runs = runs_of(values, found.shape(0), starts, sizes);
        const Type type = span(ranks).type;
        require(type == Type::i64 || (type == Type::f64 && weights.is_valid()),
                "wrong dtype of ranks");
        if (weights.is_valid()) like(span(ranks), span(weights), values.size());
        run(&Kernels::select_ranks, span(values), runs, span(weights), span(ranks),
            typed_like(values, found));
      },
      exact, optional, exact, exact, optional, optional);
  m.def(
      "pack_known",
      [](Input rows, Output out, Buffer<int64_t> known) {
        require(rows.ndim() == 2 && rows.size() && span(known).size == rows.shape(0) &&
                    span(rows).type >= Type::f32,
                "wrong dtype or size");
        run(&Kernels::pack_known, span(rows), rows.shape(0),
            like(span(rows), span(out), rows.size()), known.data());
      },
      exact, exact, exact);
  m.def(
      "scatter",
      [](Input values, Input codes, Buffer<int64_t> places, Output out) {
        one_each(values, codes);
        require(out.dtype() == values.dtype() && uintptr_t(out.data()) % out.itemsize() == 0,
                "wrong dtype of output");
        // Places are 64-bit, so the output may be longer than a span is allowed to be.
        return run(&Kernels::scatter, span(values), span(codes), span(places),
                   Span{out.data(), out.size(), span(values).type});
      },
      exact, exact, exact, exact);
  m.def(
      "interpolate",
      [](Input ends, Buffer<const double> blends, Output out) {
        require(
            out.ndim() == 2 && ends.size() == 2 * out.size() && (span(blends).size || !out.size()),
            "wrong size");
        require(span(out).type >= Type::f32 ||
                    (span(out).type == Type::i64 && span(ends).type < Type::f32),
                "wrong dtype of output");
        run(&Kernels::interpolate, span(ends), out.shape(1), blends.data(), blends.size(),
            span(out));
      },
      exact, exact, exact);
  m.def(
      "split_cells",
      [](Input given, Input lows, Buffer<const uint8_t> shifts, unsigned bits,
         Buffer<int32_t> cells, Buffer<int64_t> sizes, Output least, Output greatest) {
        const Span values = span(given);
        require(shifts.size() && bits < 31 && span(sizes).size == shifts.size() << bits,
                "wrong size");
        run(&Kernels::split_cells, values, like(values, span(lows), shifts.size()), shifts.data(),
            bits, one_each(given, cells), sizes.data(), like(values, span(least), sizes.size()),
            like(values, span(greatest), sizes.size()));
      },
      exact, exact, exact, nb::arg(), exact, exact, exact, exact);
  m.def(
      "as_whole",
      [](Input values, Buffer<int32_t> out) {
        require(values.size() && span(values).type >= Type::f32, "wrong dtype or size");
        return run(&Kernels::as_whole, span(values), one_each(values, out));
      },
      exact, exact);
  m.def(
      "transpose",
      [](nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu> rows, Output out) {
        const Span from = span(rows);
        require(rows.shape(0) >= 4 && rows.shape(1) >= 4 && rows.stride(1) == 1 &&
                    rows.stride(0) >= 0 && (from.type == Type::i32 || from.type == Type::i64),
                "wrong dtype or strides");
        run(&Kernels::transpose, from, rows.shape(1), rows.stride(0),
            like(from, span(out), from.size));
      },
      exact, exact);
  m.def(
      "compress",
      [](Input values, Buffer<const bool> keep, Output out) {
        require(keep.size() == values.size(), "wrong number of flags");
        return run(&Kernels::compress, span(values), keep.data(),
                   like(span(values), span(out), values.size()));
      },
      exact, exact, exact);
  m.def(
      "merge_summaries",
      [](Input a, InputRanks a_ranks, Input b, InputRanks b_ranks, bool same_values, Output out,
         OutputRanks ranks) {
        return run(&Kernels::merge_summaries, summary(span(a), a_ranks),
                   summary(like(span(a), span(b), b.size()), b_ranks), same_values,
                   summary(like(span(a), span(out), a.size() + b.size()), ranks));
      },
      exact, exact, exact, exact, exact, exact, exact);
  m.def(
      "summarise_sorted",
      [](Input ordered, double absolute, double relative, Output out, OutputRanks ranks) {
        require(ordered.size(), "no values");
        require(0 <= absolute && absolute <= ordered.size() && 0 <= relative && relative <= 1,
                "wrong limit on gaps");
        const size_t count = run(&Kernels::summarise_sorted, span(ordered), absolute, relative,
                                 summary(typed_like(ordered, out), ranks));
        require(count, "no room for the entries");
        return count;
      },
      exact, nb::arg(), nb::arg(), exact, exact);
  m.def(
      "prune_summary",
      [](InputRanks ranks, double absolute, double relative, Buffer<int64_t> kept) {
        return run(&Kernels::prune_summary, summary(span(kept), ranks).ranks, kept.size(), absolute,
                   relative, kept.data());
      },
      exact, nb::arg(), nb::arg(), exact);
}

Pages pages_of(int coarse, const uint8_t* fine, size_t ranks, size_t rows,
               const Buffer<int16_t>& ranked, const Buffer<int64_t>& counts) {
  Pages pages{coarse, fine, ranks, 0};
  int least = 16;
  for (size_t rank = 0; rank < ranks; ++rank) {
    require(fine[rank] <= least, "pages must not grow finer");
    pages.fine_cells += 1 << (least = fine[rank]);
  }
  require(rows && ranks && 0 <= coarse && coarse <= least, "wrong pages");
  require(counts.size() == rows * pages.cells() && ranked.size() == rows * 2 * ranks, "wrong size");
  for (size_t i = 0; i < ranked.size(); ++i) require(ranked.data()[i] < 255, "wrong binade");
  return pages;
}

void observe_floats(Buffer<const float> values, int coarse, nb::bytes fine, Buffer<int16_t> ranked,
                    Buffer<int64_t> counts, Buffer<double> extremes, Buffer<double> sums,
                    Buffer<int64_t> batches) {
  const Pages pages =
      pages_of(coarse, static_cast<const uint8_t*>(fine.data()), fine.size(), 1, ranked, counts);
  require(extremes.size() == 2 && sums.size() == 2 && batches.size() == 1, "wrong size");
  float ends[2] = {__builtin_inff(), -__builtin_inff()};
  run(&Kernels::count_floats, span(values), 1, nullptr, pages, ranked.data(), counts.data(), ends);
  if (ends[0] > ends[1]) return;
  if (ends[0] <= extremes.data()[0]) extremes.data()[0] = ends[0];
  if (ends[1] >= extremes.data()[1]) extremes.data()[1] = ends[1];
  sums.data()[0] += ends[0];
  sums.data()[1] += ends[1];
  ++*batches.data();
}

void define_calibration(nb::module_& m) {
  const auto exact = nb::arg().noconvert();
  m.def(
      "count_floats",
      [](Buffer<const float, nb::ndim<2>> values, Buffer<const int64_t> weights, int coarse,
         Buffer<const uint8_t> fine, Buffer<int16_t> ranked, Buffer<int64_t> counts,
         Buffer<float> extremes) {
        const size_t rows = values.shape(0);
        const Pages pages = pages_of(coarse, fine.data(), fine.size(), rows, ranked, counts);
        require(extremes.size() == 2 * rows &&
                    (!weights.is_valid() || span(weights).size == values.size()),
                "wrong size");
        run(&Kernels::count_floats, span(values), rows,
            weights.is_valid() ? weights.data() : nullptr, pages, ranked.data(), counts.data(),
            extremes.data());
      },
      exact, nb::arg().noconvert().none(), nb::arg(), exact, exact, exact, exact);
  m.def("observe_floats", observe_floats, exact, nb::arg(), nb::arg(), exact, exact, exact, exact,
        exact);
  m.def(
      "find_divergences",
      [](InputRanks running, int32_t mode, int32_t levels,
         Buffer<const int64_t, nb::shape<-1, 2>> windows, double ceiling, Buffer<double> out) {
        require(running.shape(0) > 1 && levels > 0 && out.size() == windows.shape(0), "wrong size");
        run(&Kernels::find_divergences, static_cast<Running*>(span(running).data),
            running.shape(0) - 1, mode, levels, windows.data(), out.size(), ceiling, out.data());
      },
      exact, nb::arg(), nb::arg(), exact, nb::arg(), exact);
  m.def(
      "sum_gains",
      [](Buffer<const double, nb::shape<5, -1>> tails, Buffer<const int64_t> guide,
         int32_t first_key, Buffer<const double> scales, Buffer<double, nb::ndim<2>> out) {
        require(tails.size() && guide.size() && out.size() && out.shape(0) == scales.size(),
                "wrong size");
        run(&Kernels::sum_gains, tails.data(), tails.shape(1), guide.data(), guide.size(),
            first_key, scales.data(), out.shape(0), out.shape(1), out.data());
      },
      exact, exact, nb::arg(), exact, exact);
}

void define_logs(nb::module_& m) {
  using Found = Buffer<double, nb::shape<5>>;
  const auto exact = nb::arg().noconvert();
  const auto optional = nb::arg().noconvert().none();
  m.def(
      "count_logs",
      [](Input given, Input table, int32_t scale, int32_t below, int32_t buckets, Input weights,
         Output sums, Found found) {
        const Span values = span(given);
        check_sums(values, span(weights), span(sums));
        require(
            values.type >= Type::f32 && span(table).size && table.itemsize() == given.itemsize(),
            "wrong dtype");
        require(0 <= scale && scale < 19 && table.size() == size_t{2} << scale, "wrong table");
        const size_t side = size_t(buckets) + 1;
        require(below >= 0 && buckets >= 0 && (sums.size() == side || sums.size() == 2 * side),
                "wrong size");
        require(!found.is_valid() || !weights.is_valid() || span(weights).type >= Type::f32,
                "wrong dtype");
        run(&Kernels::count_logs, values, span(table),
            LogWindow{scale, below, buckets, int32_t(sums.size() - side)}, span(weights),
            span(sums), static_cast<Measures*>(span(found).data));
      },
      exact, exact, nb::arg(), nb::arg(), nb::arg(), optional, exact, optional);
  m.def(
      "measure",
      [](Input values, Input weights, Found found) {
        one_each(values, weights);
        require(span(values).type >= Type::f32 &&
                    (!weights.is_valid() || span(weights).type >= Type::f32),
                "wrong dtype");
        *static_cast<Measures*>(span(found).data) =
            run(&Kernels::measure, span(values), span(weights));
      },
      exact, optional, exact);
}

// Its calls are short, and keep the GIL, which also gives it to one thread at a time.
class Locator {
 public:
  Locator(Input given, size_t values)
      : type_(span(given).type),
        size_(given.size()),
        kept_(run(&Kernels::keep_locator, span(given), values)) {}
  Locator(const Locator&) = delete;
  ~Locator() { kept_->destroy(kept_); }

  void count_bins(Input given, Buffer<int64_t> counts) {
    const Span values = span(given);
    require(values.type == type_ && span(counts).size + 1 == size_, "wrong dtype or size");
    slots_.resize(size_ + 2);
    const StandardFloats standard;
    kept_->count_slots(kept_, values, {slots_.data(), slots_.size(), Type::i64});
    memcpy(counts.data(), slots_.data() + 1, counts.nbytes());
  }

  void find_slots(Input given, int32_t nan_slot, Output out) {
    const Span values = span(given), slots = span(out, true);
    require(values.type == type_ && slots.size == values.size && slots.type <= Type::u64,
            "wrong dtype or size");
    const StandardFloats standard;
    kept_->find_slots(kept_, values, nan_slot, slots);
  }

 private:
  const Type type_;
  const size_t size_;
  KeptLocator* const kept_;
  std::vector<int64_t> slots_;
};

void define_locator(nb::module_& m) {
  // Locators live in caches, which the interpreter need not empty when it exits.
  nb::set_leak_warnings(false);
  const auto exact = nb::arg().noconvert();
  nb::class_<Locator>(m, "Locator")
      .def(nb::init<Input, size_t>(), exact, nb::arg())
      .def("count_bins", &Locator::count_bins, exact, exact)
      .def("find_slots", &Locator::find_slots, exact, nb::arg(), exact);
}

}  // namespace

const Kernels& active_kernels() { return *active.load(); }

}  // namespace ogive

NB_MODULE(_core, module) {
  ogive::define(module);
  ogive::define_calibration(module);
  ogive::define_logs(module);
  ogive::define_locator(module);
  ogive::define_text(module);
}
