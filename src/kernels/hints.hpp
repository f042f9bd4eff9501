// What inference needs to know of a spelling, besides its value.
#pragma once

#include <algorithm>

#include "numbers.hpp"

namespace ogive::text {

// src/ogive/readers/infer/readings.py has the same list, and says what each means.
enum Hint : uint16_t {
  kMayBeValue = 1,
  kHasAccent = 2,
  kNullWord = 4,
  kTwoLetterCode = 8,
  kCode = 16,
  kCodeAmongIntegers = 32,
  kPaddedPair = 64,
  kEndsInZero = 128,
  kNoList = 256,
  kLettered = 512,
};

// Whether each run of letters is one that a number or a date may have. `starts` marks those by
// their first three letters, each from 1 to 26, with 0 for none.
inline bool has_only_known_words(Text text, const bool* starts) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_letter(text[at])) continue;
    // Without a branch for each letter, since most texts end at their first word.
    size_t stop = at;
    size_t index = 0;
    for (int k = 0; k < 3; ++k) {
      const char next = stop < text.size() ? text[stop] : 0;
      index = 27 * index + (next & 31) * is_letter(next);
      stop += is_letter(next);
    }
    // Letters may come before a currency's sign, as in US$ and zł.
    const bool has_sign = stop < text.size() && (text[stop] == '$' || text[stop] & 0x80);
    if (!starts[index] && !(has_sign && stop - at <= 2)) return false;
    while (stop < text.size() && is_letter(text[stop])) ++stop;
    at = stop;
  }
  return true;
}

// Such as PT1H30M or 1h 30m.
inline bool may_be_duration(Text text) {
  if (text.size() < 2 || (text[0] != 'P' && !is_digit(text[0]))) return false;
  const Text units = text[0] == 'P' ? "HMSD" : "hms";
  const Text letters = text[0] == 'P' ? "0123456789.PTDHMS" : "0123456789. dhms";
  return units.find(text.back()) != Text::npos && text.find_first_not_of(letters) == Text::npos;
}

inline bool may_be_value(Text text, const bool* starts) {
  const bool is_hex = text.size() > 2 && text[0] == '0' && (text[1] | 0x20) == 'x';
  return is_hex || may_be_duration(text) || has_only_known_words(text, starts);
}

inline bool has_digit_or_is_boolean(Text text) {
  return std::any_of(text.begin(), text.end(), is_digit) || equals_in_any_case(text, "true") ||
         equals_in_any_case(text, "false");
}

// The combining accents start with these bytes.
inline bool has_accent(Text text) {
  return text.find('\xcc') != Text::npos || text.find('\xcd') != Text::npos;
}

inline bool is_two_letter_code(Text text) {
  const auto is_capital = [](char letter) { return uint8_t(letter - 'A') < 26; };
  if (text.size() != 2 || !(is_capital(text[0]) || is_capital(text[1]))) return false;
  return std::all_of(text.begin(), text.end(),
                     [&](char c) { return is_capital(c) || is_digit(c); });
}

inline bool is_lettered(Text text) {
  constexpr size_t kLongestId = 24;
  if (text.empty() || text.size() > kLongestId) return false;
  return (is_digit(text.front()) || is_digit(text.back())) &&
         std::any_of(text.begin(), text.end(), is_letter);
}

inline size_t leading_digits(Text text) {
  return size_t(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
}

// For a text that is this number.
inline uint16_t code_hints(Text text, Number number) {
  constexpr size_t kTelephoneDigits = 9;
  const Text body = text.substr(text[0] == '-' || text[0] == '+');
  const size_t digits = leading_digits(body);
  if (digits == body.size()) {
    if (text[0] == '0' && digits > 1) return digits == 2 ? kPaddedPair : kCode;
    if (text[0] == '+' && digits >= kTelephoneDigits) return kCode;
    return number.kind == Number::floating ? kCodeAmongIntegers : 0;
  }
  // People write 1e300 and 10e3, and programs give an exponent its sign.
  const bool has_exponent = digits && (body[digits] | 0x20) == 'e';
  const bool is_bare = has_exponent && is_digit(body[digits + 1]) && body.size() == text.size();
  const bool is_usual = text.size() < 5 || text[1] == 'e';
  return is_bare && !is_usual ? kCodeAmongIntegers : 0;
}

// The digits after the decimal separator, of a text that is this number.
inline Text fraction_of(Text text, Number number) {
  const size_t separator = number.kind == Number::floating ? text.find_last_of(".,") : Text::npos;
  if (separator == Text::npos) return {};
  return text.substr(separator + 1, leading_digits(text.substr(separator + 1)));
}

// Whether a number with a decimal comma could not be two integers, as 12,05 and 1.234,5 could not.
inline bool is_no_list(Text text) {
  const size_t comma = text.find(',');
  if (comma == Text::npos) return false;
  const Text first = text.substr(text[0] == '-', comma - (text[0] == '-'));
  const Text second = text.substr(comma + 1);
  if (first.empty() || leading_digits(first) < first.size()) return true;
  return second.size() > 1 && second[0] == '0';
}

}  // namespace ogive::text
