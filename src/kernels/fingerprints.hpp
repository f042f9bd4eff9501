// Fingerprints of numbers, by which distinct ones are counted. They are saved, so none may change.
#pragma once

#include <cstdint>
#include <cstring>

namespace ogive {
namespace {

// The mixer is SplitMix64's. It could be run backwards, to the id that a saved file conceals, if
// the word were not added again.
inline uint64_t fingerprint_of(uint64_t word) {
  uint64_t mixed = word + 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
  return (mixed ^ mixed >> 31) + word;
}

// A float that is an integer has that integer's, since a column of integers may become floats.
inline uint64_t fingerprint_of(double value) {
  constexpr uint64_t kBitsOfTwoTo63 = 0x43E0000000000000;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  // Masks rather than conditions, so that a loop of these is vectorised.
  const uint64_t in_range = bits & (0 - uint64_t{bits << 1 < kBitsOfTwoTo63 << 1});
  double convertible;
  memcpy(&convertible, &in_range, sizeof convertible);
  const int64_t integer = int64_t(convertible);
  const uint64_t is_integer = 0 - uint64_t{double(integer) == value};
  const uint64_t other = bits ^ 0x6A09E667F3BCC908;
  return fingerprint_of((uint64_t(integer) & is_integer) | (other & ~is_integer));
}

}  // namespace
}  // namespace ogive
