// Splits delimited text into rows a byte at a time: any dialect, and any row that is not plain.
//
// A quote that starts a field encloses it only if another quote then ends the field. Otherwise it
// is data. The search for that other quote stops at the next quote that is not doubled, as any
// later opening quote is, so the time is linear.
#pragma once

#include <array>
#include <string>

#include "spellings.hpp"

namespace ogive::text {

struct Dialect {
  std::string delimiter;  // one character, or empty for none
  int least_gap = 0;      // if above zero, fields are split by runs of so many spaces, or a tab
  int quote = -1;
  int escape = -1;
  bool tries_backslash = false;  // as an escape, in a quoted field that ends in no other way
  size_t width = 0;              // the usual number of fields, if it is known
  // Quotes are data if their lines all look like rows, and hold this many delimiters.
  size_t most_enclosed_delimiters = SIZE_MAX;
};

// How often something came up, and the line on which it first did.
struct Sighting {
  int64_t count = 0;
  int64_t first_line = 0;

  void add(int64_t line) {
    if (!count++) first_line = line;
  }
};

struct QuoteSightings {
  Sighting enclosing;
  Sighting stray;
  Sighting backslash;
  Sighting doubtful;  // enclosing lines that all look like rows
  Sighting unclosed;  // to the end of the text
  bool unclosed_look_like_rows = true;
};

class RowParser {
 public:
  static constexpr size_t kNeedsMore = SIZE_MAX;

  std::string letters;        // of the last row's fields
  std::vector<size_t> stops;  // of each field in those
  std::vector<bool> are_quoted;
  QuoteSightings quotes;

  // A text that `is_whole` ends with a line end.
  RowParser(Text text, const Dialect& dialect, bool is_whole)
      : text_(text), dialect_(dialect), is_whole_(is_whole) {
    for (const int letter : {int{'\n'}, int{'\r'}, dialect.escape}) mark(letter, kBare | kQuoted);
    if (!dialect.delimiter.empty()) mark(uint8_t(dialect.delimiter[0]), kBare | kQuoted);
    if (dialect.least_gap) mark(' ', kBare), mark('\t', kBare);
    mark(dialect.quote, kQuoted);
    mark('\\', kQuoted);
  }

  Text field(size_t place) const {
    const size_t start = place ? stops[place - 1] : 0;
    return Text(letters).substr(start, stops[place] - start);
  }

  // Reads the row at `at`, moves `line` on, and returns the start of the next row.
  size_t parse(size_t at, int64_t& line) {
    letters.clear();
    stops.clear();
    are_quoted.clear();
    line_ = line;
    if (dialect_.least_gap) at = after_gap(at);
    while (true) {
      const int64_t enclosed_before = quotes.enclosing.count;
      at = parse_field(at);
      if (at >= text_.size()) return kNeedsMore;
      stops.push_back(letters.size());
      are_quoted.push_back(quotes.enclosing.count > enclosed_before);
      if (!is_line_end(text_[at])) {
        at = dialect_.least_gap ? after_gap(at) : at + dialect_.delimiter.size();
        if (!dialect_.least_gap || at == text_.size() || !is_line_end(text_[at])) continue;
      }
      if (text_[at] == '\r' && at + 1 == text_.size() && !is_whole_) return kNeedsMore;
      line = line_ + 1;
      return at + (text_.substr(at, 2) == "\r\n" ? 2 : 1);
    }
  }

 private:
  enum Stops : uint8_t { kBare = 1, kQuoted = 2 };

  struct Closing {
    enum { found, doubtful, none, unclosed, needs_more } outcome;
    size_t quote = 0;
    bool look_like_rows = false;
  };

  // Lines that look like rows are rows by now, so no block has to hold what may follow.
  static constexpr size_t kMostEnclosedRows = 100;

  void mark(int letter, int stops) {
    if (letter >= 0) stops_at_[uint8_t(letter)] |= stops;
  }

  bool is(size_t at, int letter) const { return at < text_.size() && uint8_t(text_[at]) == letter; }

  size_t after_gap(size_t at) const {
    while (is(at, ' ') || is(at, '\t')) ++at;
    return at;
  }

  size_t after_padding(size_t at) const {
    while (!dialect_.least_gap && is(at, ' ')) ++at;
    return at;
  }

  bool is_delimiter(size_t at) const {
    if (dialect_.least_gap) {
      const bool is_run = dialect_.least_gap == 1 || is(at + 1, ' ') || is(at + 1, '\t');
      return is(at, '\t') || (is(at, ' ') && is_run);
    }
    const Text delimiter = dialect_.delimiter;
    if (delimiter.empty() || text_[at] != delimiter[0]) return false;
    return delimiter.size() == 1 || text_.substr(at, delimiter.size()) == delimiter;
  }

  bool is_separator(size_t at) const { return is_line_end(text_[at]) || is_delimiter(at); }

  // Before any other letter an escape is data, as in \N or C:\temp.
  bool is_escape(size_t at, int escape) const {
    if (!is(at, escape) || at + 1 == text_.size()) return false;
    if (is_line_end(text_[at + 1])) return !is_whole_ || at + 2 < text_.size();
    return is(at + 1, escape) || is(at + 1, dialect_.quote) || is_delimiter(at + 1);
  }

  bool ends_line(size_t at) const { return is(at, '\n') || (is(at, '\r') && !is(at + 1, '\n')); }

  size_t next_stop(size_t at, Stops stops) const {
    while (at < text_.size() && !(stops_at_[uint8_t(text_[at])] & stops)) ++at;
    return at;
  }

  // Returns the place of the delimiter or line end that follows.
  size_t parse_field(size_t at) {
    const size_t open = after_padding(at);
    if (!is(open, dialect_.quote)) return parse_bare(at);
    int escape = dialect_.escape;
    Closing closing = find_closing(open, escape);
    const bool is_open = closing.outcome == Closing::none || closing.outcome == Closing::unclosed;
    if (is_open && dialect_.tries_backslash) {
      const Closing escaped = find_closing(open, '\\');
      if (escaped.outcome == Closing::found || escaped.outcome == Closing::needs_more) {
        closing = escaped;
        escape = '\\';
        if (escaped.outcome == Closing::found) quotes.backslash.add(line_);
      }
    }
    if (closing.outcome == Closing::needs_more) return kNeedsMore;
    if (closing.outcome == Closing::unclosed) {
      quotes.unclosed.add(line_);
      quotes.unclosed_look_like_rows &= closing.look_like_rows;
    }
    if (closing.outcome == Closing::none || closing.outcome == Closing::unclosed) {
      quotes.stray.add(line_);
      return parse_bare(at);
    }
    if (closing.outcome == Closing::doubtful) quotes.doubtful.add(line_);
    quotes.enclosing.add(line_);
    copy_quoted(open + 1, closing.quote, escape);
    return after_spaces_to_delimiter(closing.quote + 1);
  }

  size_t after_spaces_to_delimiter(size_t at) const {
    while (is(at, ' ') && !is_delimiter(at)) ++at;
    return at;
  }

  size_t parse_bare(size_t at) {
    while (true) {
      const size_t stop = next_stop(at, kBare);
      letters += text_.substr(at, stop - at);
      if (stop == text_.size() || is_line_end(text_[stop]) || is_delimiter(stop)) return stop;
      at = stop + is_escape(stop, dialect_.escape);
      line_ += ends_line(at);
      letters += text_[at++];
    }
  }

  void copy_quoted(size_t at, size_t close, int escape) {
    while (true) {
      const size_t stop = next_stop(at, kQuoted);
      letters += text_.substr(at, stop - at);
      if (stop == close) return;
      at = stop + (is(stop, dialect_.quote) || is_escape(stop, escape));
      line_ += ends_line(at);
      letters += text_[at++];
    }
  }

  Closing find_closing(size_t open, int escape) const {
    const size_t place = stops.size() + 1;
    size_t fields = place;  // on this line, if the quote were data
    size_t lines = 0;
    size_t delimiters = 0;
    bool look_like_rows = dialect_.width && !dialect_.least_gap;
    const bool may_be_rows = dialect_.width > 1 && dialect_.most_enclosed_delimiters != SIZE_MAX;
    for (size_t at = next_stop(open + 1, kQuoted); at < text_.size();
         at = next_stop(at + 1, kQuoted)) {
      if (is_escape(at, escape) || (is(at, dialect_.quote) && is(at + 1, dialect_.quote))) {
        ++at;
      } else if (is(at, dialect_.quote)) {
        const size_t end = after_spaces_to_delimiter(at + 1);
        if (end + dialect_.delimiter.size() >= text_.size() && !is_whole_) break;
        if (end == text_.size() || !is_separator(end)) {
          return {Closing::none};
        }
        if (!lines || !look_like_rows || !may_be_rows) return {Closing::found, at};
        return weigh_rows(open, at, fields, fields != place, delimiters);
      } else if (ends_line(at)) {
        look_like_rows &= fields == dialect_.width;
        fields = 1;
        if (++lines == kMostEnclosedRows && look_like_rows && may_be_rows) return {Closing::none};
      } else if (is_delimiter(at)) {
        ++fields;
        ++delimiters;
      }
    }
    return {is_whole_ ? Closing::unclosed : Closing::needs_more, 0, look_like_rows};
  }

  // For quotes around lines that look like rows so far. `fields` are those of the last line.
  Closing weigh_rows(size_t open, size_t close, size_t fields, bool moves_columns,
                     size_t delimiters) const {
    size_t at = next_stop(close + 1, kQuoted);
    for (; at < text_.size() && !is_line_end(text_[at]); at = next_stop(at + 1, kQuoted)) {
      if (is(at, dialect_.quote) || is(at, dialect_.escape)) return {Closing::found, close};
      fields += is_delimiter(at);
    }
    if (at == text_.size()) return {is_whole_ ? Closing::none : Closing::needs_more};
    if (fields != dialect_.width) return {Closing::found, close};
    if (moves_columns || delimiters >= dialect_.most_enclosed_delimiters) return {Closing::none};
    // In two columns, prose often has one comma in each line. It seldom looks like ditto marks.
    const bool are_alone = is_separator(open + 1) && is_separator(close - 1);
    const bool may_be_prose = dialect_.width == 2 && dialect_.delimiter != "\t" && !are_alone;
    return {may_be_prose ? Closing::found : Closing::doubtful, close};
  }

  const Text text_;
  const Dialect& dialect_;
  const bool is_whole_;
  std::array<uint8_t, 256> stops_at_{};
  int64_t line_ = 0;
};

}  // namespace ogive::text
