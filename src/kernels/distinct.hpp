// Fingerprints of values, by which distinct ones are counted. They are saved, so none may change.
#pragma once

#include <algorithm>

#include "numbers.hpp"

namespace ogive::text {

// The mixer is SplitMix64's. It could be run backwards, to the id that a saved file conceals, if
// the word were not added again.
inline uint64_t fingerprint(uint64_t word) {
  uint64_t mixed = word + 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
  return (mixed ^ mixed >> 31) + word;
}

// A float that is an integer has that integer's, since a column of integers may become floats.
inline uint64_t fingerprint(double value) {
  const int64_t integer = std::abs(value) < 0x1p63 ? int64_t(value) : 0;
  const uint64_t other = Number::of(value).bits ^ 0x6A09E667F3BCC908;
  return fingerprint(double(integer) == value ? uint64_t(integer) : other);
}

// So has the plain spelling of an integer, since such a column may also become text.
inline uint64_t fingerprint(Text text) {
  constexpr Seed kFixed{0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B};
  const bool is_negative = !text.empty() && text[0] == '-';
  const Text body = text.substr(is_negative);
  if (!body.empty() && body.size() <= kMostDigits && (body[0] != '0' || text.size() == 1)) {
    uint64_t digits = 0;
    const char* const end = body.data() + body.size();
    if (is_digit(body[0]) && read_digits(body.data(), end, digits) == end) {
      const Number number = integer_of(digits, is_negative);
      if (number.kind == Number::integer) return fingerprint(number.bits);
    }
  }
  return fingerprint(hash_of(text, kFixed));
}

// Moves the distinct ones to the front and counts them, but stops once there are more than `most`.
inline size_t keep_distinct(uint64_t* prints, size_t size, size_t most) {
  std::vector<uint32_t> slots;  // one more than a place at the front
  size_t kept = 0;
  const auto slot_of = [&](uint64_t print) -> uint32_t& {
    const size_t mask = slots.size() - 1;
    size_t at = scrambled(print ^ kSeed.first) & mask;
    while (slots[at] && prints[slots[at] - 1] != print) at = (at + 1) & mask;
    return slots[at];
  };
  size_t room = 16;
  while (room < 4 * std::min(size, most + 1)) room *= 2;
  slots.resize(room);
  for (size_t i = 0; i < size && kept <= most; ++i) {
    if (uint32_t& slot = slot_of(prints[i]); !slot) {
      prints[kept] = prints[i];
      slot = uint32_t(++kept);
    }
  }
  return kept;
}

constexpr int kMostRank = 48;

// HyperLogLog. The low bits choose one of a power of two registers, so that those can be folded.
inline void raise_registers(const uint64_t* prints, size_t size, uint8_t* registers, size_t count) {
  for (size_t i = 0; i < size; ++i) {
    const uint8_t rank = uint8_t(__builtin_clzll(prints[i] | uint64_t{1} << (64 - kMostRank)) + 1);
    uint8_t& held = registers[prints[i] & (count - 1)];
    held = std::max(held, rank);
  }
}

inline int64_t count_characters(Text text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace ogive::text
