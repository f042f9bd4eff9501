// What the files of bindings share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cfenv>

#include "kernels.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace nb = nanobind;

namespace ogive {

template <class... Traits>
using Buffer = nb::ndarray<nb::c_contig, nb::device::cpu, Traits...>;

inline void require(bool holds, const char* message) {
  if (!holds) throw nb::value_error(message);
}

// A process may have been told to take denormals for zero, and the threshold above zero is one.
#if defined(__x86_64__)
// Nothing here uses the x87 unit, whose state takes longer to save than a small call takes to run.
struct StandardFloats {
  StandardFloats() : callers(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }
  ~StandardFloats() { _mm_setcsr(callers); }
  const unsigned callers;
};
#else
struct StandardFloats {
  StandardFloats() { std::fegetenv(&callers), std::fesetenv(FE_DFL_ENV); }
  ~StandardFloats() { std::fesetenv(&callers); }
  std::fenv_t callers;
};
#endif

const Kernels& active_kernels();

void define_text(nb::module_& m);

}  // namespace ogive
