// Bindings: check that the buffers fit, release the GIL, and call the chosen build.
// src/ogive/_core.pyi documents each function.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <atomic>
#include <cstring>
#include <new>

#include "kernels.hpp"

namespace nb = nanobind;

namespace ogive {

void throw_out_of_memory() { throw std::bad_alloc(); }

namespace {

template <class... Traits>
using Buffer = nb::ndarray<nb::c_contig, nb::device::cpu, Traits...>;
using Input = Buffer<nb::ro>;
using Output = Buffer<>;
using InputRanks = Buffer<const double, nb::shape<-1, 3>>;
using OutputRanks = Buffer<double, nb::shape<-1, 3>>;

std::atomic<const Kernels*> active{&baseline};

void require(bool holds, const char* message) {
  if (!holds) throw nb::value_error(message);
}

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

template <class Kernel, class... Arguments>
auto run(Kernel Kernels::* kernel, Arguments... arguments) {
  const nb::gil_scoped_release released;
  return (active.load()->*kernel)(arguments...);
}

// Null unless this processor, and its operating system, can run the named build.
const Kernels* find_build(const char* name) {
#ifdef OGIVE_X86
  if (!strcmp(name, "avx2") && __builtin_cpu_supports("avx2")) return &avx2;
  if (!strcmp(name, "avx512") && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return &avx512;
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
        run(&Kernels::find_slots, span(values),
            like(span(values), span(thresholds), thresholds.size()), nan_slot, span(out, true));
      },
      exact, exact, nb::arg(), exact);
  m.def(
      "fold_bins",
      [](Input values, Input thresholds, uint32_t bins, Buffer<const int32_t> outer,
         Buffer<int32_t> cells) {
        require(span(cells).size == values.size(), "wrong size of output");
        if (outer.is_valid()) like(span(cells), span(outer), values.size());
        run(&Kernels::fold_bins, span(values),
            like(span(values), span(thresholds), thresholds.size()), bins,
            outer.is_valid() ? outer.data() : nullptr, cells.data());
      },
      exact, exact, nb::arg(), optional, exact);
  m.def(
      "split_cells",
      [](Input given, Input lows, Buffer<const uint8_t> shifts, unsigned bits,
         Buffer<int32_t> cells, Output least, Output greatest) {
        const Span values = span(given);
        require(shifts.size() && bits < 31 && span(cells).size == values.size, "wrong size");
        const size_t children = shifts.size() << bits;
        run(&Kernels::split_cells, values, like(values, span(lows), shifts.size()), shifts.data(),
            bits, cells.data(), like(values, span(least), children),
            like(values, span(greatest), children));
      },
      exact, exact, exact, nb::arg(), exact, exact, exact);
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
      [](Input a, InputRanks a_ranks, Input b, InputRanks b_ranks, Output out, OutputRanks ranks) {
        return run(&Kernels::merge_summaries, summary(span(a), a_ranks),
                   summary(like(span(a), span(b), b.size()), b_ranks),
                   summary(like(span(a), span(out), a.size() + b.size()), ranks));
      },
      exact, exact, exact, exact, exact, exact);
  m.def(
      "prune_summary",
      [](InputRanks ranks, double gap, Buffer<int64_t> kept) {
        return run(&Kernels::prune_summary, summary(span(kept), ranks).ranks, kept.size(), gap,
                   kept.data());
      },
      exact, nb::arg(), exact);
}

}  // namespace
}  // namespace ogive

NB_MODULE(_core, module) { ogive::define(module); }
