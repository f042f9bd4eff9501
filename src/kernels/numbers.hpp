// Numbers with a decimal point or a decimal comma, and separators between thousands.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

#include "spellings.hpp"

namespace ogive::text {

struct Number {
  enum Kind : uint8_t { none, integer, large_unsigned, floating };
  Kind kind = none;
  uint64_t bits = 0;

  static Number of(double value) {
    Number number{floating, 0};
    memcpy(&number.bits, &value, sizeof value);
    return number;
  }

  double as_double() const {
    if (kind == integer) return double(int64_t(bits));
    if (kind == large_unsigned) return double(bits);
    return load<double>(reinterpret_cast<const char*>(&bits));
  }

  bool operator==(const Number& other) const { return kind == other.kind && bits == other.bits; }
};

// What a text is with each decimal separator.
struct Numbers {
  Number point, comma;
};

constexpr int kMostDigits = 19;  // that always fit 64 bits
constexpr int kMostFives = 27;   // whose product fits 63 bits

struct Powers {
  uint64_t of_five[kMostFives + 1];
  double of_ten[23];
  uint64_t reciprocals[kMostFives + 1];  // 2**127 over each power of five, shifted to 64 bits
  constexpr Powers() : of_five{1}, of_ten{1}, reciprocals{} {
    for (int k = 1; k <= kMostFives; ++k) of_five[k] = 5 * of_five[k - 1];
    for (int k = 1; k <= kMostFives; ++k) {
      reciprocals[k] =
          uint64_t((__uint128_t{1} << 127) / (of_five[k] << __builtin_clzll(of_five[k])));
    }
    for (int k = 1; k < 23; ++k) of_ten[k] = 10 * of_ten[k - 1];
  }
};
inline constexpr Powers kPowers;

inline double power_of_two(int exponent) {
  const uint64_t bits = uint64_t(exponent + 1023) << 52;
  return load<double>(reinterpret_cast<const char*>(&bits));
}

// `digits * 10**exponent`, correctly rounded, for an exponent within `kMostFives` of zero.
[[gnu::always_inline]] inline double scaled(uint64_t digits, int exponent) {
  if (!digits) return 0;
  // This way is right up to 2**53, but computed floats lie on both sides of that, at random.
  if (digits < 100'000'000'000'000 && std::abs(exponent) <= 22) {
    // Both operands are exact, so there is one rounding.
    const double power = kPowers.of_ten[std::abs(exponent)];
    return exponent < 0 ? double(int64_t(digits)) / power : double(int64_t(digits)) * power;
  }
  // At least 62 leading bits are found exactly. Any rest sets the lowest, so it breaks a tie.
  const int spare = __builtin_clzll(digits);
  const uint64_t fives = kPowers.of_five[std::abs(exponent)];
  const int spare_fives = __builtin_clzll(fives);
  if (exponent >= 0) {
    const __uint128_t product = __uint128_t{digits << spare} * (fives << spare_fives);
    const uint64_t leading = uint64_t(product >> 65) | (product << 63 != 0);
    return double(int64_t(leading)) * power_of_two(exponent + 65 - spare - spare_fives);
  }
  const __uint128_t dividend = __uint128_t{digits << spare} << 62;
  const uint64_t divisor = fives << spare_fives;
  // The top of the product with a reciprocal is the quotient, or one below it.
  const __uint128_t product = __uint128_t{digits << spare} * kPowers.reciprocals[-exponent];
  const uint64_t estimate = uint64_t(product >> 65);
  const __uint128_t rest = dividend - __uint128_t{estimate} * divisor;
  const uint64_t leading = (estimate + (rest >= divisor)) | (rest != 0 && rest != divisor);
  return double(int64_t(leading)) * power_of_two(exponent - 62 - spare + spare_fives);
}

// Eight letters, each less '0'. The top bit of a byte marks one that is no digit, or follows such.
inline uint64_t digits_at(const char* at) { return load<uint64_t>(at) ^ 0x3030303030303030; }

inline uint64_t non_digits(uint64_t eight) {
  return (eight | (eight + 0x7676767676767676)) & 0x8080808080808080;
}

inline uint32_t value_of(uint64_t eight) {
  eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FF;
  eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFF;
  return uint32_t(eight * 10'000 + (eight >> 32));
}

// Digits with perhaps a minus, and one other letter among the first eight.
struct Decimal {
  uint64_t digits = 0;
  int leading = 0;  // digits before the separator; zero if the text is no such number
  int places = 0;
  char separator = 0;
  bool is_negative = false;
};

// Reads up to 26 bytes from the text's start, so that no branch depends on its length.
[[gnu::always_inline]] inline Decimal read_padded_decimal(Text text) {
  const bool is_negative = *text.data() == '-';
  const char* const start = text.data() + is_negative;
  const int size = int(std::min<size_t>(text.size() - is_negative, 32));
  uint64_t first = digits_at(start);
  const uint64_t others = non_digits(first);
  int leading = others ? __builtin_ctzll(others) / 8 : size;
  const bool has_separator = leading < size;
  const int count = size - has_separator;
  if (unsigned(count - 1) >= kMostDigits) return {};
  if (has_separator) {
    const uint64_t before = (uint64_t{1} << 8 * leading) - 1;
    first = (first & before) | (digits_at(start + 1) & ~before);
  } else {
    leading = size;
  }
  // Two shifts, since one of 64 bits is undefined.
  const auto only = [](int kept, uint64_t eight) {
    return eight << (32 - 4 * kept) << (32 - 4 * kept);
  };
  first = only(std::min(count, 8), first);
  uint64_t faults = non_digits(first);
  uint64_t digits = value_of(first);
  if (count > 8) {
    const int in_second = std::min(count - 8, 8);
    const int in_third = count - 8 - in_second;
    const uint64_t second = only(in_second, digits_at(start + has_separator + 8));
    const uint64_t third = only(in_third, digits_at(start + has_separator + 16));
    faults |= non_digits(second) | non_digits(third);
    digits = digits * (kPowers.of_five[in_second] << in_second) + value_of(second);
    digits = digits * (kPowers.of_five[in_third] << in_third) + value_of(third);
  }
  if (faults) return {};
  return {digits, leading, count - leading, has_separator ? start[leading] : '\0', is_negative};
}

// Adds any digits at `at` to `digits`, which wraps after `kMostDigits`, and returns their end.
inline const char* read_digits(const char* at, const char* end, uint64_t& digits) {
  while (end - at >= 8) {
    const uint64_t eight = digits_at(at);
    if (non_digits(eight)) break;
    digits = digits * 100'000'000 + value_of(eight);
    at += 8;
  }
  for (; at != end && is_digit(*at); ++at) digits = 10 * digits + (*at - '0');
  return at;
}

inline Number integer_of(uint64_t size, bool is_negative) {
  constexpr uint64_t kLimit = uint64_t{1} << 63;
  if (!is_negative) return {size < kLimit ? Number::integer : Number::large_unsigned, size};
  return size <= kLimit ? Number{Number::integer, 0 - size} : Number::of(-double(size));
}

// The whole grammar, for one decimal separator. The sign has been taken off.
class NumberParser {
 public:
  NumberParser(Text text, char decimal) : text_(text), decimal_(decimal) {}

  Number parse(bool is_negative) {
    if (!take_integer_part()) return {};
    const size_t integer_digits = count_;
    const bool has_fraction = take(decimal_);
    if (has_fraction) take_digits();
    int64_t exponent = -int64_t(count_ - integer_digits);
    const bool has_exponent = take('e') || take('E');
    if (!count_ || (has_exponent && !take_exponent(exponent)) || at_ != text_.size()) return {};
    if (!has_fraction && !has_exponent && !has_wrapped_) return integer_of(digits_, is_negative);
    const double size = !has_wrapped_ && std::abs(exponent) <= kMostFives
                            ? scaled(digits_, int(exponent))
                            : by_the_library(exponent);
    return Number::of(is_negative ? -size : size);
  }

 private:
  bool take(char letter) {
    if (at_ == text_.size() || text_[at_] != letter) return false;
    ++at_;
    return true;
  }

  size_t take_digits() {
    const size_t start = at_;
    for (; at_ < text_.size() && is_digit(text_[at_]); ++at_) {
      has_wrapped_ |= __builtin_mul_overflow(digits_, 10u, &digits_);
      has_wrapped_ |= __builtin_add_overflow(digits_, unsigned(text_[at_] - '0'), &digits_);
    }
    count_ += at_ - start;
    return at_ - start;
  }

  bool take_space_or_apostrophe() {
    if (at_ == text_.size() || is_letter(text_[at_])) return false;
    for (const Text gap : {" ", "'", "\u00a0", "\u2009", "\u202f", "\u2019"}) {
      if (text_.substr(at_, gap.size()) == gap) {
        at_ += gap.size();
        return true;
      }
    }
    return false;
  }

  // Plain digits, groups of three, or India's groups of two before the last three.
  bool take_integer_part() {
    const size_t leading = take_digits();
    if (leading < 1 || leading > 3 || text_[0] == '0' || at_ == text_.size()) return true;
    const char other = decimal_ == '.' ? ',' : '.';
    if (!take(other)) {
      while (take_space_or_apostrophe()) {
        if (take_digits() != 3) return false;
      }
      return true;
    }
    size_t group = take_digits();
    if (group == 2 && leading <= 2) {
      while (group == 2 && take(other)) group = take_digits();
      return group == 3;
    }
    while (group == 3 && take(other)) group = take_digits();
    return group == 3;
  }

  bool take_exponent(int64_t& exponent) {
    const bool is_negative = take('-');
    if (!is_negative) take('+');
    const size_t start = at_;
    int64_t size = 0;
    for (; at_ < text_.size() && is_digit(text_[at_]); ++at_) {
      if (size < 1'000'000'000) size = 10 * size + (text_[at_] - '0');
    }
    exponent += is_negative ? -size : size;
    return at_ > start;
  }

  // With no decimal separator, the locale does not matter.
  double by_the_library(int64_t exponent) const {
    std::string plain;
    for (size_t at = 0; plain.size() < count_; ++at) {
      if (is_digit(text_[at])) plain += text_[at];
    }
    return strtod((plain + "e" + std::to_string(exponent)).c_str(), nullptr);
  }

  const Text text_;
  const char decimal_;
  size_t at_ = 0;
  size_t count_ = 0;
  uint64_t digits_ = 0;
  bool has_wrapped_ = false;
};

// Such as 192.168.100.200, whose groups could also be thousands.
inline bool is_address(Text text) {
  if (text.size() < 13 || text.size() > 15) return false;
  for (size_t at = text.size() - 12; at < text.size(); at += 4) {
    if (text[at] != '.' || text.substr(at + 1, 3) > "255") return false;
  }
  return true;
}

[[gnu::noinline]] inline Numbers read_any_numbers(Text text, bool is_negative) {
  if (text.empty()) return {};
  if (!is_digit(text[0]) && text[0] != '.' && text[0] != ',') {
    if (!equals_in_any_case(text, "inf") && !equals_in_any_case(text, "infinity")) return {};
    const Number infinity = Number::of(is_negative ? -HUGE_VAL : HUGE_VAL);
    return {infinity, infinity};
  }
  const Number point = NumberParser(text, '.').parse(is_negative);
  // Programs write 1.5e3 whatever their users' habits.
  const size_t exponent = point.kind == Number::floating ? text.find_first_of("eE") : Text::npos;
  if (exponent != Text::npos && text.find(',') == Text::npos) return {point, point};
  return {point, is_address(text) ? Number{} : NumberParser(text, ',').parse(is_negative)};
}

// Short numbers with at most one separator take a quicker way.
inline Numbers read_numbers(Text text) {
  if (text.empty()) return {};
  const bool is_negative = text[0] == '-';
  const char* const start = text.data() + (is_negative || text[0] == '+');
  const char* const end = text.data() + text.size();
  uint64_t digits = 0;
  const char* const separator = read_digits(start, end, digits);
  const int64_t leading = separator - start;
  if (leading && separator == end && leading <= kMostDigits) {
    const Number integer = integer_of(digits, is_negative);
    return {integer, integer};
  }
  if (leading && separator != end && (*separator == '.' || *separator == ',')) {
    const int64_t places = end - separator - 1;
    if (leading + places <= kMostDigits && read_digits(separator + 1, end, digits) == end) {
      const Number decimal =
          Number::of(std::copysign(scaled(digits, -int(places)), 0.5 - is_negative));
      const bool may_be_thousands = places == 3 && leading <= 3 && *start != '0';
      const Number thousands = may_be_thousands ? integer_of(digits, is_negative) : Number{};
      return *separator == '.' ? Numbers{decimal, thousands} : Numbers{thousands, decimal};
    }
  }
  return read_any_numbers(Text(start, end - start), is_negative);
}

}  // namespace ogive::text
