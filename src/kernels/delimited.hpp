// Scans a span of delimited text into its columns, a chunk of rows at a time so that it stays in
// cache. Every text here is followed by `kPadding` readable bytes.
#pragma once

#include "columns.hpp"
#include "kernels.hpp"
#include "rows.hpp"

namespace ogive::text {

constexpr size_t kPadding = 64;
using MarkCells = decltype(Kernels::mark_cells);

// Finds no row in a dialect that vector code cannot split.
inline PlainRows plain_rows(MarkCells mark_cells, Text text, const Dialect& dialect,
                            uint32_t* ends) {
  if (!mark_cells || dialect.least_gap || dialect.delimiter.size() > 1) return {0, 0, 0};
  const uint8_t delimiter = dialect.delimiter.empty() ? '\n' : dialect.delimiter[0];
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  return mark_cells(bytes, text.size(), {delimiter, dialect.quote, dialect.escape}, ends);
}

struct WholeRows {
  size_t size = 0;
  int64_t next_line = 0;
  QuoteSightings quotes;
};

// The rows at the start of a text that nothing after it could change.
inline WholeRows find_whole_rows(MarkCells mark_cells, Text text, const Dialect& dialect,
                                 int64_t line, bool is_whole) {
  RowParser parser(text, dialect, is_whole);
  size_t at = 0;
  while (true) {
    const PlainRows plain = plain_rows(mark_cells, text.substr(at), dialect, nullptr);
    at += plain.size;
    line += int64_t(plain.rows);
    const QuoteSightings before = parser.quotes;
    const size_t next = at < text.size() ? parser.parse(at, line) : RowParser::kNeedsMore;
    if (next == RowParser::kNeedsMore) return {at, line, before};
    at = next;
  }
}

// The first fields are the columns. Any others must be blank.
struct Layout {
  size_t columns;
  size_t least_fields;  // a row with fewer is short
  bool keeps_blank_rows;
  bool takes_longer_rows;  // than the dialect's width, and than the columns
  bool takes_short_rows;
  bool skips_bad_rows;
};

class DelimitedScan {
 public:
  std::vector<Column> columns;
  int64_t rows = 0;
  Sighting bad_rows;
  size_t first_bad_fields = 0;
  Sighting blank_rows;
  Sighting longer_rows;
  Sighting short_rows;
  Sighting comments;

  // `places` are those of the wanted columns.
  DelimitedScan(Dialect dialect, Layout layout, ColumnRules rules, std::vector<size_t> places,
                const std::vector<Treatment>& treatments)
      : dialect_(std::move(dialect)),
        layout_(layout),
        rules_(std::move(rules)),
        places_(std::move(places)) {
    columns.reserve(treatments.size());
    for (const Treatment treatment : treatments) columns.emplace_back(rules_, treatment);
  }
  DelimitedScan(const DelimitedScan&) = delete;

  // `text` is whole rows.
  void run(MarkCells mark_cells, Text text, int64_t line, size_t chunk_bytes) {
    RowParser parser(text, dialect_, true);
    bounds_.reset(new uint32_t[std::min(chunk_bytes, text.size()) + 2 * kPadding]);
    bounds_[0] = UINT32_MAX;
    size_t at = 0;
    for (size_t chunks = 1; at < text.size() && !has_failed(); ++chunks) {
      const size_t plain = scan_plain(mark_cells, text.substr(at, chunk_bytes), line);
      at += plain;
      // What was searched in vain is at most twice what is read, so the time stays linear.
      if (plain < chunk_bytes / 2)
        at = scan_other(parser, at, std::min(at + chunk_bytes, text.size()), line);
      for (Column& column : columns) {
        column.review();
        if (chunks == 1 || chunks == 16)
          column.expect(1.02 * double(text.size()) / double(at), size_t(rows));
      }
    }
    for (Column& column : columns) column.finish();
    bounds_.reset();
  }

 private:
  // Cell k lies between `bounds[k]` and `bounds[k + 1]`. One that starts with a quote is enclosed,
  // with its own quotes doubled, and a carriage return may follow it.
  struct Chunk {
    const char* text;
    const uint32_t* bounds;
    size_t rows, stride;
    int64_t first_line;
    const int64_t* lines;  // null if each row is one line

    int64_t line(size_t row) const { return lines ? lines[row] : first_line + int64_t(row); }

    Text cell(size_t row, size_t place) const {
      const uint32_t start = bounds[row * stride + place] + 1;
      return {text + start, bounds[row * stride + place + 1] - start};
    }
  };

  static constexpr size_t kCachedSpellings = 4096;
  static constexpr size_t kMostWrittenCells = 1 << 22;
  static constexpr size_t kMostGrowth = 64;
  static constexpr size_t kBatch = 32;

  bool has_failed() const { return bad_rows.count && !layout_.skips_bad_rows; }

  // Returns how many bytes it took.
  size_t scan_plain(MarkCells mark_cells, Text text, int64_t& line) {
    const size_t width = dialect_.width;
    const PlainRows plain = plain_rows(mark_cells, text, dialect_, &bounds_[1]);
    if (!plain.rows || plain.cells != plain.rows * width) return 0;
    Chunk chunk{text.data(), bounds_.get(), plain.rows, width, line, nullptr};
    for (size_t row = 0; row < chunk.rows; ++row) {
      if (text[chunk.bounds[(row + 1) * width]] != '\n' || !fits(chunk, row)) return 0;
    }
    line += int64_t(chunk.rows);
    take(chunk);
    return plain.size;
  }

  bool fits(const Chunk& chunk, size_t row) {
    const auto is_filled = [&](size_t place) {
      return !is_blank(unquoted(chunk.cell(row, place)));
    };
    for (size_t place = layout_.columns; place < chunk.stride; ++place) {
      if (is_filled(place)) return false;
    }
    if (layout_.keeps_blank_rows) return true;
    for (size_t place = 0; place < chunk.stride; ++place) {
      if (is_filled(place)) return true;
    }
    return false;
  }

  // The rows that start before `stop` are written again as plain ones.
  size_t scan_other(RowParser& parser, size_t at, size_t stop, int64_t& line) {
    written_.clear();
    written_bounds_.assign(1, UINT32_MAX);
    lines_.clear();
    // Short rows grow as they are filled up.
    while (at < stop && !has_failed() && written_bounds_.size() < kMostWrittenCells) {
      const int64_t own_line = line;
      at = parser.parse(at, line);
      if (at == RowParser::kNeedsMore || !admits(parser, own_line)) continue;
      lines_.push_back(own_line);
      for (size_t place = 0; place < layout_.columns; ++place) {
        const bool is_omitted = place >= parser.stops.size();
        write(is_omitted ? "" : parser.field(place), !is_omitted && parser.are_quoted[place]);
      }
    }
    written_.append(kPadding, 0);
    take({written_.data(), written_bounds_.data(), lines_.size(), layout_.columns, 0,
          lines_.data()});
    return at;
  }

  bool admits(const RowParser& row, int64_t line) {
    const size_t fields = row.stops.size();
    // Otherwise a few bytes could stand for any number of cells.
    const bool may_be_filled_up = kMostGrowth * fields >= layout_.least_fields;
    if (dialect_.width > 1 && is_blank(row.letters)) {
      if (fields == 1) return false;
      if (layout_.keeps_blank_rows && may_be_filled_up) return true;
      blank_rows.add(line);
      return false;
    }
    const bool is_short = fields < layout_.least_fields;
    const bool is_long = fields > std::max(dialect_.width, layout_.columns);
    bool fits = !is_long || layout_.takes_longer_rows;
    for (size_t place = layout_.columns; place < fields && fits; ++place) {
      fits = is_blank(row.field(place));
    }
    if ((is_short || !fits) && is_comment(trimmed(row.field(0)), fields)) {
      comments.add(line);
      return false;
    }
    if (!fits || (is_short && !(layout_.takes_short_rows && may_be_filled_up))) {
      if (!bad_rows.count) first_bad_fields = fields;
      bad_rows.add(line);
      return false;
    }
    if (is_long) longer_rows.add(line);
    if (is_short) short_rows.add(line);
    return true;
  }

  static bool is_blank(Text text) { return trimmed(text).empty(); }

  static bool is_comment(Text first, size_t fields) {
    const bool has_mark =
        first.substr(0, 1) == "#" || first.substr(0, 2) == "//" || first.substr(0, 3) == "```";
    if (!has_mark || equals_in_any_case(first.substr(0, 4), "#n/a")) return false;
    return fields == 1 || first.substr(1, 1) == " ";
  }

  void write(Text field, bool is_quoted) {
    const char quote = char(dialect_.quote);
    if (!is_quoted && !starts_with_quote(field)) {
      written_ += field;
      // The last one is taken for part of the line's end.
      if (!field.empty() && field.back() == '\r') written_ += '\r';
    } else {
      written_ += quote;
      for (const char letter : field) written_.append(letter == quote ? 2 : 1, letter);
      written_ += quote;
    }
    written_bounds_.push_back(uint32_t(written_.size()));
    written_ += '\n';
  }

  bool starts_with_quote(Text cell) const {
    return !cell.empty() && uint8_t(cell[0]) == dialect_.quote;
  }

  int32_t add(Text cell, int64_t line, Column& column) {
    return column.add(unquoted(cell), line, starts_with_quote(cell));
  }

  char* scratch(size_t size) {
    if (scratch_.size() < size) scratch_.resize(size);
    return scratch_.data();
  }

  // If the cell has doubled quotes it is copied: to `copy`, or else to where the next call may.
  Text unquoted(Text cell, char* copy = nullptr) {
    if (!cell.empty() && cell.back() == '\r') cell.remove_suffix(1);
    if (cell.size() < 2 || !starts_with_quote(cell)) return cell;
    const char quote = cell[0];
    cell = cell.substr(1, cell.size() - 2);
    const size_t first = cell.find(quote);
    if (first == Text::npos) return cell;
    if (!copy) copy = scratch(cell.size());
    memcpy(copy, cell.data(), first);
    size_t size = first;
    for (size_t at = first; at < cell.size(); at += 1 + (cell[at] == quote))
      copy[size++] = cell[at];
    return {copy, size};
  }

  void take(const Chunk& chunk) {
    if (!chunk.rows) return;
    for (size_t index = 0; index < columns.size(); ++index) {
      if (rules_.keeps_rows) {
        take_column<true>(chunk, places_[index], columns[index]);
      } else {
        take_column<false>(chunk, places_[index], columns[index]);
      }
    }
    rows += int64_t(chunk.rows);
  }

  template <bool kKeepsRows>
  void take_column(const Chunk chunk, size_t place, Column& column) {
    int32_t* codes = nullptr;
    if (kKeepsRows) {
      column.codes.resize(column.codes.size() + chunk.rows);
      codes = column.codes.data() + column.codes.size() - chunk.rows;
    }
    if (place >= chunk.stride) return;  // only the header has this field
    if (column.is_parsing()) return take_values<kKeepsRows>(chunk, place, column, codes);
    if (column.is_verbatim()) {
      for (size_t row = 0; row < chunk.rows; ++row) {
        const int32_t code = take_any(chunk, row, place, column);
        if (kKeepsRows) codes[row] = code;
      }
      return;
    }
    if (column.tally && column.tally->counts.size() > kCachedSpellings && are_long(chunk, place)) {
      return take_many_spellings(chunk, place, column, codes);
    }
    take_few_spellings<kKeepsRows>(chunk, place, column, codes);
  }

  // One loop for both steps would be too long for the processor to overlap its cells.
  template <bool kKeepsRows>
  [[gnu::noinline]] void take_values(const Chunk chunk, size_t place, Column& column,
                                     int32_t* codes) {
    Text cells[kBatch];
    Decimal decimals[kBatch];
    for (size_t start = 0; start < chunk.rows; start += kBatch) {
      const size_t size = std::min(kBatch, chunk.rows - start);
      for (size_t k = 0; k < size; ++k) {
        Text cell = chunk.cell(start + k, place);
        if (!cell.empty() && cell.back() == '\r') cell.remove_suffix(1);
        cells[k] = cell;
        decimals[k] = read_padded_decimal(cell);
      }
      for (size_t k = 0; k < size; ++k) {
        const size_t row = start + k;
        const Form form = column.add_plain_number(decimals[k], cells[k], chunk.line(row));
        const int32_t code = form != kForms ? ~int32_t{form} : take_any(chunk, row, place, column);
        if (kKeepsRows) codes[row] = code;
      }
    }
  }

  template <bool kKeepsRows>
  [[gnu::noinline]] void take_few_spellings(const Chunk chunk, size_t place, Column& column,
                                            int32_t* codes) {
    ShortCells::View short_cells = column.short_cells.view();
    Repeat last;
    for (size_t row = 0; row < chunk.rows; ++row) {
      const Text cell = chunk.cell(row, place);
      int32_t code;
      if (cell.size() > 8) {
        code = take_long(cell, chunk.line(row), column, last);
      } else {
        const uint64_t key = ShortCells::key_of(cell.data(), cell.size());
        ShortCells::Slot& slot = short_cells.find(key);
        if (__builtin_expect(slot.key == key, 1)) {
          ++slot.count;
          code = int32_t(slot.code);
        } else {
          code = take_short(cell, key, chunk.line(row), column);
          short_cells = column.short_cells.view();
        }
      }
      if (kKeepsRows) codes[row] = code;
    }
  }

  [[gnu::noinline]] int32_t take_any(const Chunk& chunk, size_t row, size_t place, Column& column) {
    return add(chunk.cell(row, place), chunk.line(row), column);
  }

  static bool are_long(const Chunk& chunk, size_t place) {
    return chunk.cell(0, place).size() > 8 || chunk.cell(chunk.rows / 2, place).size() > 8;
  }

  // Their table is out of cache, so a batch of slots is fetched before any is needed.
  void take_many_spellings(const Chunk& chunk, size_t place, Column& column, int32_t* codes) {
    Text texts[kBatch];
    uint64_t hashes[kBatch];
    bool are_quoted[kBatch];
    for (size_t start = 0; start < chunk.rows; start += kBatch) {
      const size_t size = std::min(kBatch, chunk.rows - start);
      const size_t last = start + size - 1;
      // No cell grows, so each can be copied to where it lies among these rows.
      const char* const first = chunk.cell(start, place).data();
      const Text last_cell = chunk.cell(last, place);
      char* const copies = scratch(size_t(last_cell.data() + last_cell.size() - first));
      for (size_t k = 0; k < size; ++k) {
        const Text cell = chunk.cell(start + k, place);
        texts[k] = trimmed(unquoted(cell, copies + (cell.data() - first)));
        hashes[k] = hash_of(texts[k]);
        are_quoted[k] = starts_with_quote(cell);
        column.prefetch(hashes[k]);
      }
      for (size_t k = 0; k < size; ++k) {
        const int32_t code =
            column.add_spelling(texts[k], hashes[k], chunk.line(start + k), are_quoted[k]);
        if (codes) codes[start + k] = code;
      }
    }
  }

  struct Repeat {
    Text cell;
    int32_t code = 0;
  };

  // Sorted rows repeat their cells.
  [[gnu::noinline]] int32_t take_long(Text cell, int64_t line, Column& column, Repeat& last) {
    if (are_equal(cell, last.cell)) {
      column.repeat(last.code);
    } else {
      last = {cell, add(cell, line, column)};
    }
    return last.code;
  }

  [[gnu::noinline]] int32_t take_short(Text cell, uint64_t key, int64_t line, Column& column) {
    const int32_t code = add(cell, line, column);
    column.short_cells.add(key, uint32_t(code));
    return code;
  }

  const Dialect dialect_;
  const Layout layout_;
  const ColumnRules rules_;
  const std::vector<size_t> places_;
  std::unique_ptr<uint32_t[]> bounds_;
  std::string written_;
  std::vector<uint32_t> written_bounds_;
  std::vector<int64_t> lines_;
  std::string scratch_;
};

}  // namespace ogive::text
