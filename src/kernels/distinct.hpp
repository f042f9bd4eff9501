// Counts distinct values by their fingerprints. Those are saved, so none may change.
#pragma once

#include <algorithm>

#include "fingerprints.hpp"
#include "numbers.hpp"

namespace ogive::text {

// The plain spelling of an integer has that integer's, since a column of integers may become text.
inline uint64_t fingerprint(Text text) {
  constexpr Seed kFixed{0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B};
  const bool is_negative = !text.empty() && text[0] == '-';
  const Text body = text.substr(is_negative);
  if (!body.empty() && body.size() <= kMostDigits && (body[0] != '0' || text.size() == 1)) {
    uint64_t digits = 0;
    const char* const end = body.data() + body.size();
    if (is_digit(body[0]) && read_digits(body.data(), end, digits) == end) {
      const Number number = integer_of(digits, is_negative);
      if (number.kind == Number::integer) return fingerprint_of(number.bits);
    }
  }
  return fingerprint_of(hash_of(text, kFixed));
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

inline int64_t count_characters(Text text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace ogive::text
