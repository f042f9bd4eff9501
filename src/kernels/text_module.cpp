// Bindings of the scanners of text. src/ogive/_core.pyi documents each function.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding.hpp"
#include "delimited.hpp"
#include "distinct.hpp"
#include "hints.hpp"
#include "json.hpp"

namespace ogive::text {
namespace {

using Bytes = Buffer<const uint8_t, nb::ndim<1>>;
using Offsets = Buffer<const int64_t, nb::ndim<1>>;
template <class T>
using Out = Buffer<T, nb::ndim<1>>;

// Offsets within a span are 32 bits, and a row that is written again may take three times its size.
constexpr size_t kMostSpanBytes = size_t{1} << 30;

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  const StandardFloats standard;
  return work();
}

Text text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Text padded_text(const Bytes& bytes, size_t size) {
  require(size < kMostSpanBytes && size + kPadding <= bytes.size(), "the text is not padded");
  return text_of(bytes).substr(0, size);
}

// Slices of some letters.
class Texts {
 public:
  Texts(const Bytes& letters, const Offsets& starts, const Offsets& stops)
      : letters_(text_of(letters)),
        starts_(starts.data()),
        stops_(stops.data()),
        size_(starts.size()) {
    require(stops.size() == size_ && size_ < size_t{1} << 31, "wrong size");
    bool fit = true;
    for (size_t i = 0; i < size_; ++i) {
      fit &= 0 <= starts_[i] && starts_[i] <= stops_[i] && size_t(stops_[i]) <= letters_.size();
    }
    require(fit, "a text lies outside the letters");
  }

  size_t size() const { return size_; }
  Text operator[](size_t i) const {
    return {letters_.data() + starts_[i], size_t(stops_[i] - starts_[i])};
  }

 private:
  Text letters_;
  const int64_t* starts_;
  const int64_t* stops_;
  size_t size_;
};

// An array that takes over the vector's memory.
template <class Element, class Vector>
nb::object as_array(Vector& from) {
  auto owned = std::make_unique<Vector>(std::move(from));
  const nb::capsule owner(owned.get(),
                          [](void* held) noexcept { delete static_cast<Vector*>(held); });
  Vector& vector = *owned.release();
  return nb::ndarray<nb::numpy, Element>(vector.data(), {vector.size()}, owner).cast();
}

nb::bytes as_bytes(Text text) { return nb::bytes(text.data(), text.size()); }

nb::tuple as_tuple(Sighting sighting) {
  return nb::make_tuple(sighting.count, sighting.first_line);
}

nb::tuple as_tuple(const QuoteSightings& quotes) {
  return nb::make_tuple(as_tuple(quotes.enclosing), as_tuple(quotes.stray),
                        as_tuple(quotes.backslash), as_tuple(quotes.doubtful),
                        as_tuple(quotes.unclosed), quotes.unclosed_look_like_rows);
}

// Leaves the column empty.
nb::tuple as_tuple(Column& column, bool keeps_rows) {
  nb::object tally = nb::none();
  if (Column::Tally* own = column.tally.get()) {
    tally = nb::make_tuple(as_array<uint8_t>(own->spellings.letters),
                           as_array<int64_t>(own->spellings.stops), as_array<int64_t>(own->counts),
                           as_array<int64_t>(own->first_lines));
    column.tally.reset();
  }
  nb::list seen;
  for (const Column::Seen& each : column.seen) {
    seen.append(
        nb::make_tuple(int{each.form}, each.count, each.first_line, as_bytes(each.first_text)));
  }
  nb::dict lists;
  for (int list = 0; list < kLists; ++list) {
    auto& values = column.values.lists[list];
    if (values.empty()) continue;
    const bool are_floats =
        list == kFloats || list == kWithPoint || list == kWithComma || list == kJsonFloats;
    lists[nb::int_(list)] = are_floats ? as_array<double>(values) : as_array<int64_t>(values);
  }
  return nb::make_tuple(tally, seen, lists, column.values.point_has_fractions,
                        column.values.comma_has_fractions, column.values.largest,
                        column.quotes_codes,
                        keeps_rows ? as_array<int32_t>(column.codes) : nb::none());
}

std::string as_string(nb::handle bytes) {
  const auto held = nb::cast<nb::bytes>(bytes);
  return {held.c_str(), held.size()};
}

std::vector<std::string> as_strings(nb::handle list) {
  std::vector<std::string> strings;
  for (const nb::handle bytes : list) strings.push_back(as_string(bytes));
  return strings;
}

size_t longest_of(const std::vector<std::string>& words) {
  size_t longest = 0;
  for (const std::string& word : words) longest = std::max(longest, word.size());
  return longest;
}

template <class T>
T attribute(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

Dialect dialect_of(nb::handle given) {
  Dialect dialect{as_string(given.attr("delimiter")),
                  attribute<int>(given, "least_gap"),
                  attribute<int>(given, "quote"),
                  attribute<int>(given, "escape"),
                  attribute<bool>(given, "tries_backslash"),
                  attribute<size_t>(given, "width"),
                  given.attr("most_enclosed_delimiters").is_none()
                      ? SIZE_MAX
                      : attribute<size_t>(given, "most_enclosed_delimiters")};
  std::string marks = "\r\n" + dialect.delimiter.substr(0, 1);
  for (const int mark : {dialect.quote, dialect.escape}) {
    require(mark >= -1 && mark < 128 && mark != ' ', "wrong quote or escape");
    if (mark >= 0) marks += char(mark);
  }
  std::sort(marks.begin(), marks.end());
  require(std::adjacent_find(marks.begin(), marks.end()) == marks.end(),
          "the marks are not distinct");
  return dialect;
}

ColumnRules rules_of(nb::handle given) {
  ColumnRules rules;
  rules.missing = as_strings(given.attr("missing"));
  rules.null_words = as_strings(given.attr("null_words"));
  rules.doubtful_word = as_string(given.attr("doubtful_word"));
  rules.longest_word = std::max(
      {longest_of(rules.missing), longest_of(rules.null_words), rules.doubtful_word.size()});
  rules.parses_numbers = attribute<bool>(given, "parses_numbers");
  rules.takes_point = attribute<bool>(given, "takes_point");
  rules.takes_comma = attribute<bool>(given, "takes_comma");
  rules.keeps_rows = attribute<bool>(given, "keeps_rows");
  rules.most_spellings = attribute<size_t>(given, "most_spellings");
  return rules;
}

Treatment treatment_of(int number) {
  require(number >= 0 && number <= int(Treatment::verbatim), "wrong treatment");
  return Treatment(number);
}

nb::tuple split_rows(Bytes bytes, nb::handle given, int64_t line, size_t most_rows) {
  const Text text = text_of(bytes);
  const Dialect dialect = dialect_of(given);
  RowParser parser(text, dialect, true);
  nb::list rows;
  for (size_t at = 0; at < text.size() && rows.size() < most_rows;) {
    const int64_t own_line = line;
    at = parser.parse(at, line);
    if (at == RowParser::kNeedsMore) break;
    nb::list fields;
    for (size_t place = 0; place < parser.stops.size(); ++place) {
      const Text field = parser.field(place);
      PyObject* decoded = PyUnicode_DecodeUTF8(field.data(), Py_ssize_t(field.size()), "replace");
      if (!decoded) throw nb::python_error();
      fields.append(nb::steal(decoded));
    }
    rows.append(nb::make_tuple(own_line, fields, at, line));
  }
  return nb::make_tuple(rows, as_tuple(parser.quotes));
}

nb::tuple scan_delimited(Bytes bytes, size_t size, int64_t line, nb::handle given_dialect,
                         nb::handle given_layout, nb::handle given_rules,
                         std::vector<size_t> places, const std::vector<int>& given_treatments,
                         size_t chunk_bytes) {
  const Text text = padded_text(bytes, size);
  const Dialect dialect = dialect_of(given_dialect);
  const ColumnRules rules = rules_of(given_rules);
  const Layout layout{attribute<size_t>(given_layout, "columns"),
                      attribute<size_t>(given_layout, "least_fields"),
                      attribute<bool>(given_layout, "keeps_blank_rows"),
                      attribute<bool>(given_layout, "takes_longer_rows"),
                      attribute<bool>(given_layout, "takes_short_rows"),
                      attribute<bool>(given_layout, "skips_bad_rows")};
  require(layout.columns && layout.least_fields <= dialect.width && dialect.width, "wrong layout");
  require(places.size() == given_treatments.size() && chunk_bytes >= 2, "wrong size");
  for (const size_t place : places) require(place < layout.columns, "wrong place");
  std::vector<Treatment> treatments;
  for (const int number : given_treatments) treatments.push_back(treatment_of(number));
  DelimitedScan scan(dialect, layout, rules, std::move(places), treatments);
  without_gil([&] { scan.run(active_kernels().mark_cells, text, line, chunk_bytes); });
  nb::list columns;
  for (Column& column : scan.columns) columns.append(as_tuple(column, rules.keeps_rows));
  return nb::make_tuple(scan.rows, columns, as_tuple(scan.bad_rows), scan.first_bad_fields,
                        as_tuple(scan.blank_rows), as_tuple(scan.longer_rows),
                        as_tuple(scan.short_rows), as_tuple(scan.comments));
}

nb::tuple scan_json(Bytes bytes, int64_t line, bool are_items, bool ends_array,
                    nb::handle given_rules, nb::dict named, int others, size_t most_depth,
                    size_t most_columns) {
  require(bytes.size() < kMostSpanBytes && most_depth <= 256, "too large");
  const ColumnRules rules = rules_of(given_rules);
  JsonScan::Wanted wanted{{}, others >= 0, treatment_of(std::max(others, 0))};
  for (const auto [name, treatment] : named) {
    wanted.named.emplace_back(as_string(name), treatment_of(nb::cast<int>(treatment)));
  }
  JsonScan scan(rules, std::move(wanted), most_depth, most_columns);
  without_gil([&] { scan.run(text_of(bytes), line, are_items, ends_array); });
  nb::list columns;
  for (JsonScan::Leaf& leaf : scan.leaves) {
    if (scan.fault) break;
    const nb::object column =
        leaf.column ? nb::object(as_tuple(*leaf.column, rules.keeps_rows)) : nb::none();
    columns.append(nb::make_tuple(as_bytes(leaf.name), leaf.is_filled, column));
  }
  return nb::make_tuple(scan.rows, columns, int{scan.fault}, scan.line, scan.fault_at);
}

size_t number_texts(Bytes letters, Offsets starts, Offsets stops, Out<int32_t> numbers,
                    Out<int64_t> firsts) {
  const Texts texts(letters, starts, stops);
  require(numbers.size() == texts.size() && firsts.size() == texts.size(), "wrong size");
  return without_gil([&, numbers = numbers.data(), firsts = firsts.data()] {
    constexpr size_t kAhead = 16;
    TextIndex index;
    index.reserve(std::min<size_t>(texts.size(), 1 << 13));
    uint64_t hashes[kAhead];
    for (size_t start = 0; start < texts.size(); start += kAhead) {
      const size_t stop = std::min(start + kAhead, texts.size());
      for (size_t i = start; i < stop; ++i) index.prefetch(hashes[i - start] = hash_of(texts[i]));
      for (size_t i = start; i < stop; ++i) {
        const size_t known = index.size();
        const auto text_of = [&](size_t number) { return texts[size_t(firsts[number])]; };
        numbers[i] = int32_t(index.number(texts[i], hashes[i - start], text_of));
        if (index.size() > known) firsts[known] = int64_t(i);
      }
    }
    return index.size();
  });
}

void pack_texts(Bytes letters, Offsets starts, Offsets stops, Out<uint8_t> out) {
  const Texts texts(letters, starts, stops);
  size_t size = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    require(texts[i].size() <= out.size() - size, "wrong size");
    std::copy(texts[i].begin(), texts[i].end(), out.data() + size);
    size += texts[i].size();
  }
}

template <class Result, class Work>
void map_texts(const Texts& texts, const Out<Result>& out, Work work) {
  require(out.size() == texts.size(), "wrong size");
  without_gil([&, out = out.data()] {
    for (size_t i = 0; i < texts.size(); ++i) out[i] = work(texts[i]);
  });
}

void fingerprint_texts(Bytes letters, Offsets starts, Offsets stops, Out<uint64_t> out) {
  map_texts(Texts(letters, starts, stops), out, [](Text text) { return fingerprint(text); });
}

void count_characters_in(Bytes letters, Offsets starts, Offsets stops, Out<int64_t> out) {
  map_texts(Texts(letters, starts, stops), out, count_characters);
}

template <class Value>
void fingerprint_numbers(Buffer<const Value, nb::ndim<1>> values, Out<uint64_t> out) {
  require(out.size() == values.size(), "wrong size");
  const Type type = std::is_floating_point_v<Value> ? Type::f64 : Type::u64;
  const Span span{const_cast<Value*>(values.data()), values.size(), type};
  without_gil([&] { active_kernels().fingerprint_numbers(span, out.data()); });
}

size_t keep_distinct_in(Out<uint64_t> prints, size_t most) {
  require(most < size_t{1} << 28, "too large");
  return without_gil([&] { return keep_distinct(prints.data(), prints.size(), most); });
}

void raise_registers_by(Buffer<const uint64_t, nb::ndim<1>> prints, Out<uint8_t> registers) {
  const size_t count = registers.size();
  require(count && !(count & (count - 1)), "wrong size");
  without_gil([&] {
    active_kernels().raise_registers(prints.data(), prints.size(), registers.data(), count);
  });
}

void read_spellings(Bytes letters, Offsets starts, Offsets stops,
                    Buffer<const bool, nb::shape<27, 27, 27>> words, size_t longest,
                    nb::handle given_null_words, Buffer<uint8_t, nb::shape<4, -1>> kinds,
                    Out<uint16_t> hints, Buffer<int64_t, nb::shape<2, -1>> values) {
  const Texts texts(letters, starts, stops);
  const size_t size = texts.size();
  require(kinds.shape(1) == size && hints.size() == size && values.shape(1) == size, "wrong size");
  const std::vector<std::string> null_words = as_strings(given_null_words);
  const size_t longest_null_word = longest_of(null_words);
  without_gil([&, kinds = kinds.data(), hints = hints.data(), values = values.data(),
               words = words.data()] {
    const bool may_have_accents = has_accent(text_of(letters));
    for (size_t i = 0; i < size; ++i) {
      const Text text = texts[i];
      if (may_have_accents && has_accent(text)) hints[i] = kHasAccent;
      if (is_two_letter_code(text)) hints[i] |= kTwoLetterCode;
      if (text.size() <= longest_null_word && is_among(text, null_words)) hints[i] = kNullWord;
      if (is_lettered(text)) hints[i] |= kLettered;
      if (!may_be_value(text, words)) continue;
      if (const auto [point, comma] = read_numbers(text); point.kind || comma.kind) {
        const Text fraction = fraction_of(text, point.kind ? point : comma);
        kinds[i] = point.kind;
        kinds[size + i] = comma.kind;
        kinds[3 * size + i] = uint8_t(std::min<size_t>(fraction.size(), UINT8_MAX));
        values[i] = int64_t(point.bits);
        values[size + i] = int64_t(comma.bits);
        hints[i] |= code_hints(text, point);
        if (!fraction.empty() && fraction.back() == '0') hints[i] |= kEndsInZero;
        if (!point.kind && is_no_list(text)) hints[i] |= kNoList;
      } else if (const Time time = read_time(text); time.kind) {
        kinds[2 * size + i] = time.kind;
        values[i] = time.seconds;
        values[size + i] = time.nanoseconds;
      } else if (text.size() <= longest && has_digit_or_is_boolean(text)) {
        hints[i] |= kMayBeValue;
      }
    }
  });
}

}  // namespace
}  // namespace ogive::text

void ogive::define_text(nb::module_& m) {
  using namespace text;
  const auto exact = nb::arg().noconvert();
  const auto any = nb::arg();
  m.def("split_rows", split_rows, exact, any, any, any);
  m.def("scan_delimited", scan_delimited, exact, any, any, any, any, any, any, any, any);
  m.def("scan_json", scan_json, exact, any, any, any, any, any, any, any, any);
  m.def("number_texts", number_texts, exact, exact, exact, exact, exact);
  m.def("pack_texts", pack_texts, exact, exact, exact, exact);
  m.def("fingerprint_texts", fingerprint_texts, exact, exact, exact, exact);
  m.def("count_characters", count_characters_in, exact, exact, exact, exact);
  m.def("fingerprint_numbers", fingerprint_numbers<uint64_t>, exact, exact);
  m.def("fingerprint_numbers", fingerprint_numbers<double>, exact, exact);
  m.def("keep_distinct", keep_distinct_in, exact, any);
  m.def("raise_registers", raise_registers_by, exact, exact);
  m.def("read_spellings", read_spellings, exact, exact, exact, exact, any, any, exact, exact,
        exact);
  m.def(
      "find_whole_rows",
      [](Bytes bytes, size_t size, nb::handle given, int64_t line, bool is_whole) {
        const Text text = padded_text(bytes, size);
        const Dialect dialect = dialect_of(given);
        const WholeRows found = without_gil([&] {
          return find_whole_rows(active_kernels().mark_cells, text, dialect, line, is_whole);
        });
        return nb::make_tuple(found.size, found.next_line, as_tuple(found.quotes));
      },
      exact, any, any, any, any);
  m.def(
      "find_whole_values",
      [](Bytes bytes, bool are_items, bool wants_one) {
        const WholeValues found =
            without_gil([&] { return find_whole_values(text_of(bytes), are_items, wants_one); });
        return std::pair(found.size, found.is_closed);
      },
      exact, any, any);
  m.def(
      "count_byte",
      [](Bytes bytes, uint8_t byte) {
        return without_gil([&] { return count_byte(text_of(bytes), char(byte)); });
      },
      exact, any);
  m.def(
      "ascii_prefix",
      [](Bytes bytes) { return without_gil([&] { return ascii_prefix(text_of(bytes)); }); }, exact);
  m.def(
      "utf8_prefix",
      [](Bytes bytes) { return without_gil([&] { return utf8_prefix(text_of(bytes)); }); }, exact);
}
