// What a scan keeps of one column: a tally of its spellings and, once those are too many, the
// values of the cells that are plainly numbers or times.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "numbers.hpp"
#include "times.hpp"

namespace ogive::text {

// How a cell's value is kept. src/ogive/readers/scanned.py has the same list.
enum Form : uint8_t {
  kInteger,  // with the digits that printing it would give
  kFloat,    // with either decimal separator
  kPointOnly,
  kCommaOnly,
  kPointOrComma,  // different numbers
  kDay,
  kLocalTime,
  kZonedTime,
  kJsonFloat,
  kJsonBoolean,
  kForms,
};

// The lists that those values go to, as 64 bits each.
enum List : uint8_t {
  kIntegers,
  kFloats,
  kWithPoint,
  kWithComma,
  kSeconds,
  kNanoseconds,
  kJsonFloats,
  kJsonBooleans,
  kLists,
};

struct ColumnRules {
  std::vector<std::string> missing;  // the user's words, in lower case, which may look like values
  // Unless they are quoted, these words are missing, and the doubtful one is tallied after a NUL.
  std::vector<std::string> null_words;
  std::string doubtful_word;
  size_t longest_word = 0;  // of all those
  bool parses_numbers = true;
  bool takes_point = true;
  bool takes_comma = true;
  bool keeps_rows = false;
  size_t most_spellings = 0;  // beyond which values are parsed
};

enum class Treatment : uint8_t {
  parsed,    // tallied, and then parsed
  tallied,   // to the end
  spelled,   // tallied, with JSON's numbers and booleans too
  verbatim,  // tallied with its padding, and with only the empty cell missing
};

// Without whitespace, NULs, no-break spaces, and the Ctrl-Z that ends a DOS file, at either end.
inline Text trimmed(Text text) {
  const auto is_padding = [](char c) {
    return c == ' ' || c == 0 || c == 0x1a || uint8_t(c - '\t') < 5;
  };
  while (!text.empty()) {
    // Most cells start and end in ASCII above the space, and a signed byte shows that.
    if (int8_t(text.front()) > ' ' && int8_t(text.back()) > ' ') break;
    if (is_padding(text.front())) {
      text.remove_prefix(1);
    } else if (is_padding(text.back())) {
      text.remove_suffix(1);
    } else if (text.substr(0, 2) == "\u00a0") {
      text.remove_prefix(2);
    } else if (text.size() >= 2 && text.substr(text.size() - 2) == "\u00a0") {
      text.remove_suffix(2);
    } else {
      break;
    }
  }
  return text;
}

// A row's code is 0 if its cell is missing, one more than the number of its spelling, or the
// complement of its form.
class Column {
 public:
  struct Tally {
    Spellings spellings;
    std::vector<int64_t> counts;
    std::vector<int64_t> first_lines;
  };

  struct Seen {
    Form form;
    int64_t count;
    int64_t first_line;
    std::string first_text;
  };

  struct Values {
    std::array<std::vector<uint64_t>, kLists> lists;
    bool point_has_fractions = false;
    bool comma_has_fractions = false;
    double largest = 0;  // in size, of the numbers
  };

  std::unique_ptr<Tally> tally;
  std::vector<Seen> seen;  // in the order in which the forms first came
  Values values;
  std::vector<int32_t> codes;
  ShortCells short_cells;
  bool quotes_codes = false;  // as short as the doubtful word, which is then no code if it is bare

  Column(const ColumnRules& rules, Treatment treatment)
      : rules_(&rules),
        treatment_(treatment),
        next_look_(rules.most_spellings),
        is_parsing_(treatment == Treatment::parsed && !rules.most_spellings) {}

  bool is_parsing() const { return is_parsing_; }
  bool is_spelled() const { return treatment_ == Treatment::spelled; }
  bool is_verbatim() const { return treatment_ == Treatment::verbatim; }

  // Adds a cell, and returns its code.
  int32_t add(Text text, int64_t line, bool is_quoted) {
    if (!is_verbatim()) text = trimmed(text);
    if (text.empty()) return 0;
    if (is_parsing_ && !is_missing(text)) {
      if (const Form form = keep_value(text); form != kForms) return count_form(form, text, line);
    }
    return add_spelling(text, hash_of(text), line, is_quoted);
  }

  // What `add` does with the commonest numbers, while parsing; or else kForms.
  [[gnu::always_inline]] Form add_plain_number(const Decimal& read, Text text, int64_t line) {
    if (!read.leading || !rules_->missing.empty()) return kForms;
    const bool starts_with_zero = text[read.is_negative] == '0';
    Form form = kInteger;
    if (read.places) {
      const bool is_point = read.separator == '.' && rules_->takes_point;
      const bool may_be_thousands = read.places == 3 && read.leading <= 3 && !starts_with_zero;
      if (may_be_thousands || !(is_point || (read.separator == ',' && rules_->takes_comma)))
        return kForms;
      const uint64_t size = Number::of(scaled(read.digits, -read.places)).bits;
      values.lists[is_point ? kWithPoint : kWithComma].push_back(size | uint64_t{read.is_negative}
                                                                            << 63);
      (is_point ? values.point_has_fractions : values.comma_has_fractions) = true;
      form = is_point ? kPointOnly : kCommaOnly;
    } else {
      const bool is_as_printed = text.size() == size_t(read.is_negative + read.leading) &&
                                 (!starts_with_zero || text.size() == 1);
      if (!is_as_printed || read.leading == kMostDigits) return kForms;
      values.lists[kIntegers].push_back(read.is_negative ? 0 - read.digits : read.digits);
    }
    count_form(form, text, line);
    return form;
  }

  void prefetch(uint64_t hash) const {
    if (tally) tally->spellings.prefetch(hash);
  }

  // Adds a cell that is trimmed, and not to be parsed.
  int32_t add_spelling(Text text, uint64_t hash, int64_t line, bool is_quoted) {
    if (text.empty()) return 0;
    if (text.size() > rules_->longest_word || is_verbatim())
      return count_spelling(text, hash, line);
    if (is_missing(text)) return 0;
    quotes_codes |= is_quoted && text.size() == rules_->doubtful_word.size() && is_letter(text[0]);
    if (!is_quoted && text == rules_->doubtful_word) {
      const std::string marked = '\0' + rules_->doubtful_word;
      return count_spelling(marked, hash_of(marked), line);
    }
    const auto& words = rules_->null_words;
    if (!is_quoted && std::find(words.begin(), words.end(), text) != words.end()) return 0;
    return count_spelling(text, hash, line);
  }

  int32_t add_value(Form form, List list, uint64_t bits, Text text, int64_t line) {
    values.lists[list].push_back(bits);
    return count_form(form, text, line);
  }

  void repeat(int32_t code) {
    if (code > 0) ++tally->counts[code - 1];
  }

  // Starts parsing if there are too many spellings, and most of the latest are values.
  void review() {
    if (is_parsing_ || treatment_ != Treatment::parsed || !tally) return;
    const size_t size = tally->spellings.size();
    if (size <= next_look_) return;
    next_look_ = 2 * size;
    is_parsing_ = are_latest_values();
  }

  // Makes room for this many times what it holds, to save copying as it grows.
  void expect(double factor, size_t rows) {
    const auto widen = [&](auto& list) { list.reserve(size_t(double(list.size()) * factor)); };
    for (auto& list : values.lists) widen(list);
    widen(codes);
    // New spellings go on coming at this rate only if most cells have brought one.
    if (!tally || is_parsing_ || tally->counts.size() < 256 || 3 * tally->counts.size() <= rows)
      return;
    if (treatment_ != Treatment::parsed || !are_latest_values()) {
      tally->spellings.expect(factor);
      widen(tally->counts);
      widen(tally->first_lines);
    }
  }

  void finish() {
    for (const ShortCells::Slot slot : short_cells.slots()) {
      if (slot.key && slot.code) tally->counts[slot.code - 1] += slot.count;
    }
    short_cells = {};
    for (const List list : {kIntegers, kFloats, kWithPoint, kWithComma, kJsonFloats}) {
      const Number::Kind kind = list == kIntegers ? Number::integer : Number::floating;
      for (const uint64_t bits : values.lists[list]) {
        if (values.largest > kLargeEnough) break;
        values.largest = std::max(values.largest, std::abs(Number{kind, bits}.as_double()));
      }
    }
  }

 private:
  // Inference asks only whether numbers are small.
  static constexpr double kLargeEnough = 100;

  int32_t count_spelling(Text text, uint64_t hash, int64_t line) {
    if (!tally) tally = std::make_unique<Tally>();
    const uint32_t number = tally->spellings.number(text, hash);
    if (number == tally->counts.size()) {
      tally->counts.push_back(0);
      tally->first_lines.push_back(line);
    }
    ++tally->counts[number];
    return int32_t(number + 1);
  }

  bool are_latest_values() const {
    const size_t size = tally->spellings.size();
    const size_t latest = std::min<size_t>(size, 32);
    size_t parsed = 0;
    for (size_t number = size - latest; number < size; ++number) {
      const Text text = tally->spellings[number];
      const Numbers numbers = rules_->parses_numbers ? read_numbers(text) : Numbers{};
      parsed += numbers.point.kind || numbers.comma.kind || read_time(text).kind;
    }
    return 2 * parsed > latest;
  }

  bool is_missing(Text text) const { return is_among(text, rules_->missing); }

  int32_t count_form(Form form, Text text, int64_t line) {
    if (!places_[form]) add_form(form, text, line);
    ++seen[places_[form] - 1].count;
    return ~int32_t{form};
  }

  [[gnu::noinline]] void add_form(Form form, Text text, int64_t line) {
    seen.push_back({form, 0, line, std::string(text.substr(0, 64))});
    places_[form] = uint8_t(seen.size());
  }

  // kForms if the cell is left to the tally.
  Form keep_value(Text text) {
    if (text.size() >= 10 && text[4] == '-' && text[7] == '-') return keep_time(read_time(text));
    if (!rules_->parses_numbers) return kForms;
    auto [point, comma] = read_numbers(text);
    if (point.kind && point == comma) return keep_plain_number(point, text);
    if (!rules_->takes_point) point = {};
    if (!rules_->takes_comma) comma = {};
    if (!is_exact_as_double(point) || !is_exact_as_double(comma)) return kForms;
    if (point.kind) {
      values.lists[kWithPoint].push_back(Number::of(point.as_double()).bits);
      values.point_has_fractions |= point.kind == Number::floating;
    }
    if (comma.kind) {
      values.lists[kWithComma].push_back(Number::of(comma.as_double()).bits);
      values.comma_has_fractions |= comma.kind == Number::floating;
    }
    if (point.kind) return comma.kind ? kPointOrComma : kPointOnly;
    return comma.kind ? kCommaOnly : kForms;
  }

  Form keep_plain_number(Number number, Text text) {
    if (number.kind == Number::floating) {
      if (text.find('.') == Text::npos) return kForms;  // it may be a code, such as 24E901
      values.lists[kFloats].push_back(number.bits);
      return kFloat;
    }
    if (number.kind != Number::integer || text.size() != printed_size(int64_t(number.bits))) {
      return kForms;
    }
    values.lists[kIntegers].push_back(number.bits);
    return kInteger;
  }

  Form keep_time(Time time) {
    if (!time.kind) return kForms;
    values.lists[kSeconds].push_back(uint64_t(time.seconds));
    values.lists[kNanoseconds].push_back(uint64_t(time.nanoseconds));
    return time.kind == Time::day ? kDay : time.kind == Time::local ? kLocalTime : kZonedTime;
  }

  static bool is_exact_as_double(Number number) {
    return number.kind == Number::floating || std::abs(number.as_double()) < 0x1p53;
  }

  // A plus, a zero in front or a separator makes a spelling longer than this.
  static size_t printed_size(int64_t value) {
    const uint64_t size = (value < 0 ? 0 - uint64_t(value) : uint64_t(value)) | 1;
    const int at_least = (64 - __builtin_clzll(size)) * 1233 >> 12;  // times log10(2)
    return (value < 0) + at_least + (size >= kPowers.of_five[at_least] << at_least);
  }

  const ColumnRules* rules_;
  Treatment treatment_;
  size_t next_look_;
  bool is_parsing_;
  std::array<uint8_t, kForms> places_{};  // in `seen`, plus one
};

}  // namespace ogive::text
