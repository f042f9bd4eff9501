cmake_minimum_required(VERSION 3.18...3.30)
project(ogive LANGUAGES CXX)

option(OGIVE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "ogive's kernels use vector extensions, which need GCC or Clang.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(OGIVE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -g)
  add_link_options(${sanitizers})
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN ogive src/kernels/module.cpp src/kernels/text_module.cpp)
# nanobind builds for size, but the scanners of text are compiled with their bindings.
set_source_files_properties(src/kernels/text_module.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

# One source, compiled once for each instruction set. Without contraction, all round alike.
function(add_kernels isa vector_bytes)
  add_library(kernels_${isa} OBJECT src/kernels/kernels.cpp)
  target_compile_definitions(kernels_${isa} PRIVATE OGIVE_ISA=${isa} OGIVE_BYTES=${vector_bytes})
  target_compile_options(kernels_${isa} PRIVATE -Wall -Wextra -ffp-contract=off ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${isa})
endfunction()

add_kernels(baseline 16)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" OGIVE_X86)
if(OGIVE_X86)
  target_compile_definitions(_core PRIVATE OGIVE_X86)
  add_kernels(avx2 32 -mavx2 -mbmi -mlzcnt)
  add_kernels(avx512 64 -mbmi -mlzcnt -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

install(TARGETS _core LIBRARY DESTINATION ogive)
