// What the files of bindings share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cfenv>

#include "kernels.hpp"

namespace nb = nanobind;

namespace ogive {

template <class... Traits>
using Buffer = nb::ndarray<nb::c_contig, nb::device::cpu, Traits...>;

inline void require(bool holds, const char* message) {
  if (!holds) throw nb::value_error(message);
}

// A process may have been told to take denormals for zero, and the threshold above zero is one.
struct StandardFloats {
  StandardFloats() { std::fegetenv(&callers), std::fesetenv(FE_DFL_ENV); }
  ~StandardFloats() { std::fesetenv(&callers); }
  std::fenv_t callers;
};

const Kernels& active_kernels();

void define_text(nb::module_& m);

}  // namespace ogive
