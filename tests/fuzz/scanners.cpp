// A target for libFuzzer; `make fuzz` runs it. The first bytes choose a dialect and some sizes.
//
// Beyond what the sanitizers catch, it holds the vector path to the plain one, a text that is cut
// into spans to the whole, and floats to strtod.
#include <cstdio>

#include "delimited.hpp"
#include "hints.hpp"
#include "json.hpp"
#include "marks.hpp"

void ogive::throw_out_of_memory() { abort(); }

namespace {

using namespace ogive::text;

void check(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  abort();
}

// With no more room after it than the scanners may read, and that full of marks.
struct Padded {
  explicit Padded(Text text) : bytes(new char[text.size() + kPadding]), size(text.size()) {
    std::copy(text.begin(), text.end(), bytes.get());
    for (size_t at = 0; at < kPadding; ++at) bytes[size + at] = "\",\n\r"[at % 4];
  }
  Text text() const { return {bytes.get(), size}; }

  std::unique_ptr<char[]> bytes;
  size_t size;
};

struct Settings {
  Dialect dialect;
  Layout layout;
  size_t chunk_bytes, cut;

  explicit Settings(const uint8_t* bytes) {
    const char* const delimiters[] = {",", "\t", ";", "", "\u00a7", "", "", ","};
    dialect.delimiter = delimiters[bytes[0] % 8];
    dialect.least_gap = bytes[0] % 8 == 5 ? 1 : bytes[0] % 8 == 6 ? 2 : 0;
    dialect.quote = bytes[0] & 8 ? (bytes[0] & 16 ? '\'' : -1) : '"';
    dialect.escape = bytes[0] & 32 ? '\\' : -1;
    dialect.tries_backslash = !(bytes[0] & (32 | 64));
    dialect.width = 1 + bytes[1] % 4;
    dialect.most_enclosed_delimiters = bytes[1] & 4 ? 1 : bytes[1] & 8 ? 6 : SIZE_MAX;
    const size_t least_fields = dialect.width - (bytes[1] & 32 && dialect.width > 1);
    layout = {least_fields + 2 * (bytes[2] & 1),
              least_fields,
              bytes[1] & 64 || dialect.width == 1,
              bool(bytes[1] & 128),
              bool(bytes[1] & 16),
              true};
    chunk_bytes = 2 + 4 * size_t{bytes[2]};
    cut = bytes[3];
  }
};

// Each column's cells, and then the lines of the bad rows.
using Cells = std::vector<std::vector<std::string>>;

void scan(MarkCells mark, Text text, int64_t line, const Settings& settings, Treatment treatment,
          Cells& cells, int64_t& bad_rows) {
  const size_t count = settings.layout.columns;
  std::vector<size_t> places(count);
  for (size_t place = 0; place < count; ++place) places[place] = place;
  ColumnRules rules{{}, {"n"}, "NA", 2};
  if (settings.cut & 4) rules.missing = {"x"};
  rules.keeps_rows = true;
  rules.most_spellings = settings.cut % 3;
  DelimitedScan scan(settings.dialect, settings.layout, rules, places,
                     std::vector<Treatment>(count, treatment));
  scan.run(mark, Padded(text).text(), line, settings.chunk_bytes);
  bad_rows += scan.bad_rows.count;
  cells.resize(count);
  for (size_t place = 0; place < count; ++place) {
    const Column& column = scan.columns[place];
    check(column.codes.size() == size_t(scan.rows), "a code for each row");
    std::vector<int64_t> counts(column.tally ? column.tally->counts.size() : 0);
    for (const int32_t code : column.codes) {
      cells[place].emplace_back(code > 0 ? column.tally->spellings[code - 1] : Text());
      if (code > 0) ++counts[code - 1];
    }
    check(!column.tally || counts == column.tally->counts, "the tally counts its codes");
  }
}

void check_delimited(Text given, const Settings& settings) {
  const std::string text = std::string(given) + "\n";
  const Dialect& dialect = settings.dialect;
  const WholeRows all = find_whole_rows(ogive::mark_cells, Padded(text).text(), dialect, 1, true);
  const WholeRows plain = find_whole_rows(nullptr, text, dialect, 1, true);
  check(all.size == text.size() && plain.size == text.size(), "every row ends");
  check(all.next_line == plain.next_line, "both paths count the same lines");
  const Text start = Text(text).substr(0, settings.cut);
  const WholeRows first =
      find_whole_rows(ogive::mark_cells, Padded(start).text(), dialect, 1, false);
  for (const Treatment treatment : {Treatment::verbatim, Treatment::tallied}) {
    Cells cells[3];
    int64_t bad[3] = {};
    scan(nullptr, text, 1, settings, treatment, cells[0], bad[0]);
    scan(ogive::mark_cells, text, 1, settings, treatment, cells[1], bad[1]);
    scan(ogive::mark_cells, start.substr(0, first.size), 1, settings, treatment, cells[2], bad[2]);
    scan(ogive::mark_cells, Text(text).substr(first.size), first.next_line, settings, treatment,
         cells[2], bad[2]);
    check(cells[0] == cells[1] && bad[0] == bad[1], "both paths find the same cells");
    check(cells[0] == cells[2] && bad[0] == bad[2], "two spans hold the cells of the whole");
  }
  Cells cells;
  int64_t bad = 0;
  scan(ogive::mark_cells, text, 1, settings, Treatment::parsed, cells, bad);
}

void check_values(Text text) {
  read_time(text);
  ascii_prefix(text);
  utf8_prefix(text);
  may_be_duration(text);
  is_lettered(text);
  const auto [number, with_comma] = read_numbers(text);
  if (number.kind || with_comma.kind) {
    code_hints(text, number);
    fraction_of(text, number.kind ? number : with_comma);
    is_no_list(text);
  }
  const Decimal decimal = read_padded_decimal(Padded(text).text());
  if (decimal.leading && decimal.places && decimal.separator == '.') {
    check(scaled(decimal.digits, -decimal.places) == std::abs(number.as_double()),
          "both ways agree");
  }
  if (number.kind != Number::floating || text.find_first_not_of("0123456789.eE+-") != Text::npos)
    return;
  check(number == Number::of(strtod(std::string(text).c_str(), nullptr)), "floats are as strtod's");
}

void check_json(Text text, uint8_t choice) {
  check(find_whole_values(text, choice & 1, choice & 2).size <= text.size(), "values end inside");
  ColumnRules rules{{"na"}, {}, "", 2};
  rules.keeps_rows = true;
  JsonScan scan(rules, {{{"a.a", Treatment::tallied}}, !(choice & 4), Treatment::parsed}, 8, 20);
  scan.run(text, 1, choice & 1, choice & 2);
  for (const JsonScan::Leaf& leaf : scan.leaves) {
    check(!leaf.column || leaf.column->codes.size() == size_t(scan.rows), "a code for each record");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 4) return 0;
  const Text text(reinterpret_cast<const char*>(data) + 4, size - 4);
  check_delimited(text, Settings(data));
  check_values(text);
  check_json(text, data[0]);
  return 0;
}
