// Scans a span of JSON records into columns, with one for each path of keys that leads to a value.
#pragma once

#include "columns.hpp"

namespace ogive::text {

inline bool is_json_space(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

// The first quote, backslash or control character, or else the end.
inline size_t next_in_string(Text text, size_t at) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (; at + 8 <= text.size(); at += 8) {
    const uint64_t word = load<uint64_t>(&text[at]);
    // A borrow can only mark bytes after one that is rightly marked.
    const uint64_t marks =
        (word - 0x20 * kOnes) | ((word ^ '"' * kOnes) - kOnes) | ((word ^ '\\' * kOnes) - kOnes);
    if (const uint64_t found = marks & ~word & 0x80 * kOnes) return at + __builtin_ctzll(found) / 8;
  }
  while (at < text.size() && text[at] != '"' && text[at] != '\\' && uint8_t(text[at]) >= ' ') ++at;
  return at;
}

struct WholeValues {
  size_t size = 0;
  bool is_closed = false;  // by the bracket that follows them, of the array or object around them
};

// The values at the start of a text that are certainly whole. Only brackets are checked. If they
// are the items of an array, they end after a comma.
inline WholeValues find_whole_values(Text text, bool are_items, bool wants_one) {
  WholeValues found;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      at = next_in_string(text, at + 1);
      while (at < text.size() && text[at] != '"') {
        at = next_in_string(text, std::min(at + 1 + (text[at] == '\\'), text.size()));
      }
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      if (!depth) return {at, true};
      if (!--depth && !are_items) found.size = at + 1;
    } else if (!depth && letter == (are_items ? ',' : '\n')) {
      found.size = at + 1;
    }
    if (wants_one && found.size) break;
  }
  return found;
}

class JsonScan {
 public:
  enum Fault : uint8_t { none, invalid, cut_short, too_deep, too_wide };

  static constexpr uint32_t kNoLeaf = UINT32_MAX;

  // A key, under the node `parent`. Node 0 is the record.
  struct Node {
    uint32_t parent;
    std::string key;
    std::string written;  // as it last stood in the text, with its quotes
    uint32_t next = 0;    // the key that came after it last time
    uint32_t first_child = 0;
    uint32_t leaf = kNoLeaf;  // until it has had a null or a value that is no object
  };

  // The keys that have one name, as "a.b" and a's "b" do.
  struct Leaf {
    std::string name;
    std::unique_ptr<Column> column;  // if it is wanted
    bool is_filled = false;
    int64_t row = -1;  // the last record that had it, under this node and in this pending value
    uint32_t node = 0;
    size_t pending = 0;
  };

  struct Wanted {
    std::vector<std::pair<std::string, Treatment>> named;
    bool takes_others;
    Treatment others;
  };

  std::vector<Leaf> leaves;
  int64_t rows = 0;
  Fault fault = none;
  size_t fault_at = 0;
  int64_t line = 0;

  JsonScan(ColumnRules rules, Wanted wanted, size_t most_depth, size_t most_columns)
      : rules_(std::move(rules)),
        wanted_(std::move(wanted)),
        most_depth_(most_depth),
        most_columns_(most_columns) {
    nodes_.push_back({0, "", ""});
    for (const auto& [name, treatment] : wanted_.named) {
      if (wanted_names_.number(name) == treatments_.size()) treatments_.push_back(treatment);
    }
  }
  JsonScan(const JsonScan&) = delete;

  // With `are_items`, a comma follows each record, but for the last of the array.
  void run(Text text, int64_t first_line, bool are_items, bool ends_array) {
    text_ = text;
    line = first_line;
    skip_spaces();
    while (!fault && at_ < text_.size()) {
      read_record();
      if (rows == kRowsToExpectBy) expect_rest();
      skip_spaces();
      if (fault || !are_items || (at_ == text_.size() && ends_array)) continue;
      if (expect(',')) skip_spaces();
      if (at_ == text_.size() && ends_array) fail(invalid);
    }
    for (Leaf& leaf : leaves) {
      if (!leaf.column) continue;
      if (rules_.keeps_rows) leaf.column->codes.resize(size_t(rows));
      leaf.column->finish();
    }
  }

 private:
  enum Kind : uint8_t { null, boolean, number, string };

  struct Value {
    uint32_t leaf;
    Kind kind;
    bool is_copied;  // to `copies_`, since it is not as it was written
    size_t start, size;
  };

  static constexpr int64_t kRowsToExpectBy = 1024;

  void expect_rest() {
    for (Leaf& leaf : leaves) {
      if (leaf.column) leaf.column->expect(1.02 * double(text_.size()) / double(at_), size_t(rows));
    }
  }

  bool fail(Fault cause) {
    if (fault) return false;
    fault = cause == invalid && at_ >= text_.size() ? cut_short : cause;
    fault_at = at_;
    return false;
  }

  char peek() const { return at_ < text_.size() ? text_[at_] : 0; }

  bool take(char letter) {
    if (peek() != letter) return false;
    ++at_;
    return true;
  }

  bool take(Text word) {
    if (text_.substr(at_, word.size()) != word) return false;
    at_ += word.size();
    return true;
  }

  bool expect(char letter) { return take(letter) || fail(invalid); }

  // Files that were joined may have a byte-order mark between their records.
  void skip_spaces() {
    do {
      while (is_json_space(peek())) line += text_[at_++] == '\n';
    } while (peek() == '\xef' && take("\ufeff"));
  }

  void read_record() {
    const int64_t first_line = line;
    pending_.clear();
    copies_.clear();
    if (peek() == '{') {
      read_object(0, 1);
    } else if (take('[')) {
      size_t place = 0;
      read_members(']', [&] { read_value(child(0, "column_" + std::to_string(++place)), 1); });
    } else if (!take("null")) {
      read_value(child(0, "values"), 1);
    }
    if (fault) return;
    for (const Value& value : pending_) keep(value, first_line);
    ++rows;
  }

  template <class ReadMember>
  void read_members(char closer, ReadMember read_member) {
    skip_spaces();
    if (take(closer)) return;
    while (true) {
      read_member();
      if (fault) return;
      skip_spaces();
      if (!take(',')) break;
      skip_spaces();
    }
    expect(closer);
  }

  void read_object(uint32_t parent, size_t depth) {
    if (depth > most_depth_) return void(fail(too_deep));
    ++at_;
    uint32_t previous = 0;
    read_members('}', [&] {
      uint32_t node = previous ? nodes_[previous].next : nodes_[parent].first_child;
      if (!node || !take(nodes_[node].written)) {
        node = read_key(parent);
        (previous ? nodes_[previous].next : nodes_[parent].first_child) = node;
      }
      previous = node;
      skip_spaces();
      if (fault || !expect(':')) return;
      skip_spaces();
      read_value(node, depth);
    });
  }

  uint32_t read_key(uint32_t parent) {
    const size_t start = at_;
    std::string key;
    if (!expect('"') || !copy_string(key, false)) return 0;
    const uint32_t node = child(parent, key);
    nodes_[node].written = text_.substr(start, at_ - start);
    return node;
  }

  uint32_t child(uint32_t parent, const std::string& key) {
    const uint32_t node = paths_.number(std::to_string(parent) + ":" + key) + 1;
    if (node == nodes_.size()) nodes_.push_back({parent, key, ""});
    // A key that only holds an empty object is no column, but takes memory too.
    if (nodes_.size() > 4 * most_columns_) fail(too_wide);
    return node;
  }

  void read_value(uint32_t node, size_t depth) {
    if (peek() == '{') return read_object(node, depth + 1);
    Value value{kNoLeaf, string, false, at_, 0};
    if (peek() == '[') {
      value = {kNoLeaf, string, true, copies_.size(), 0};
      copy_value(depth);
      value.size = copies_.size() - value.start;
    } else if (take('"')) {
      read_string(value);
    } else {
      value.kind = read_scalar();
      value.size = at_ - value.start;
    }
    if (!fault) hold(node, value);
  }

  void read_string(Value& value) {
    const size_t stop = next_in_string(text_, at_);
    if (stop < text_.size() && text_[stop] == '"') {
      value.start = at_;
      value.size = stop - at_;
      at_ = stop + 1;
      return;
    }
    value.is_copied = true;
    value.start = copies_.size();
    copy_string(copies_, false);
    value.size = copies_.size() - value.start;
  }

  // Python writes NaN and the infinities too.
  Kind read_scalar() {
    if (!is_digit(peek()) && peek() != '-') {
      if (take("null") || take("NaN")) return null;
      if (take("true") || take("false")) return boolean;
    }
    take('-');
    if (peek() == 'I' && take("Infinity")) return number;
    bool is_valid = take('0') || skip_digits();
    if (take('.')) is_valid &= skip_digits();
    if (take('e') || take('E')) {
      if (!take('-')) take('+');
      is_valid &= skip_digits();
    }
    if (!is_valid || is_digit(peek())) fail(invalid);
    return number;
  }

  bool skip_digits() {
    const size_t start = at_;
    while (is_digit(peek())) ++at_;
    return at_ > start;
  }

  // From after the opening quote. If it `stays_json`, so do the escapes that JSON needs.
  bool copy_string(std::string& out, bool stays_json) {
    while (true) {
      const size_t stop = next_in_string(text_, at_);
      out += text_.substr(at_, stop - at_);
      at_ = stop;
      if (take('"')) return true;
      if (at_ == text_.size()) return fail(invalid);
      if (!take('\\')) {  // a control character, which lax writers leave as it is
        line += peek() == '\n';
        out += text_[at_++];
        continue;
      }
      const int32_t code = read_escape();
      if (code < 0) return fail(invalid);
      if (stays_json && (code < ' ' || code == '"' || code == '\\')) {
        out += text_.substr(stop, at_ - stop);
      } else {
        append_utf8(out, uint32_t(code));
      }
    }
  }

  // Negative if it is not valid. Half a surrogate pair is a question mark.
  int32_t read_escape() {
    const size_t simple = Text("\"\\/bfnrt").find(peek());
    if (simple != Text::npos) {
      ++at_;
      return "\"\\/\b\f\n\r\t"[simple];
    }
    const int32_t code = take('u') ? read_hex() : -1;
    if (code < 0xD800 || code > 0xDFFF) return code;
    const size_t after = at_;
    const int32_t low = code < 0xDC00 && take("\\u") ? read_hex() : -1;
    if (low >= 0xDC00 && low <= 0xDFFF) return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    at_ = after;
    return '?';
  }

  int32_t read_hex() {
    int32_t code = 0;
    for (int k = 0; k < 4; ++k, ++at_) {
      const char letter = peek();
      if (!is_digit(letter) && uint8_t((letter | 0x20) - 'a') >= 6) return -1;
      code = 16 * code + (is_digit(letter) ? letter - '0' : (letter | 0x20) - 'a' + 10);
    }
    return code;
  }

  static void append_utf8(std::string& out, uint32_t code) {
    const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    out += char("\x00\xC0\xE0\xF0"[following] | code >> 6 * following);
    for (int k = following - 1; k >= 0; --k) out += char(0x80 | (code >> 6 * k & 0x3F));
  }

  // An array is text, which is spaced in one way however it was written.
  void copy_value(size_t depth) {
    const char opener = peek();
    const size_t start = at_;
    if (take('"')) {
      copies_ += '"';
      copy_string(copies_, true);
      copies_ += '"';
    } else if (take('[') || take('{')) {
      if (depth >= most_depth_) return void(fail(too_deep));
      copies_ += opener;
      const size_t empty = copies_.size();
      read_members(opener == '[' ? ']' : '}', [&] {
        if (copies_.size() > empty) copies_ += ", ";
        if (opener == '{' && !copy_key(depth)) return;
        copy_value(depth + 1);
      });
      copies_ += opener == '[' ? ']' : '}';
    } else {
      read_scalar();
      copies_ += text_.substr(start, at_ - start);
    }
  }

  bool copy_key(size_t depth) {
    if (peek() != '"') return fail(invalid);
    copy_value(depth);
    skip_spaces();
    if (fault || !expect(':')) return false;
    skip_spaces();
    copies_ += ": ";
    return true;
  }

  std::string name_of(uint32_t node) const {
    const uint32_t parent = nodes_[node].parent;
    return parent ? name_of(parent) + "." + nodes_[node].key : nodes_[node].key;
  }

  // Values wait for the end of their record, since of repeated keys the last counts.
  void hold(uint32_t node, Value value) {
    if (nodes_[node].leaf == kNoLeaf) {
      const std::string name = name_of(node);
      nodes_[node].leaf = leaf_named(trimmed(name).empty() ? "column_1" : name);
    }
    value.leaf = nodes_[node].leaf;
    for (int repeat = 2; leaves[value.leaf].row == rows && leaves[value.leaf].node != node;
         ++repeat) {
      if (size_t(repeat) > most_depth_) return void(fail(too_wide));
      value.leaf = leaf_named(leaves[nodes_[node].leaf].name + "_" + std::to_string(repeat));
    }
    Leaf& leaf = leaves[value.leaf];
    leaf.is_filled |= value.kind != null;
    if (leaf.column && leaf.row == rows) {
      pending_[leaf.pending] = value;
    } else if (leaf.column) {
      leaf.pending = pending_.size();
      pending_.push_back(value);
    }
    leaf.row = rows;
    leaf.node = node;
  }

  uint32_t leaf_named(const std::string& name) {
    const uint32_t number = leaf_names_.number(name);
    if (number < leaves.size()) return number;
    if (number >= most_columns_) fail(too_wide);
    leaves.push_back({name, nullptr});
    const size_t named = wanted_names_.number(name);
    if (named < treatments_.size()) {
      leaves.back().column = std::make_unique<Column>(rules_, treatments_[named]);
    } else if (wanted_.takes_others) {
      leaves.back().column = std::make_unique<Column>(rules_, wanted_.others);
    }
    return number;
  }

  void keep(const Value& value, int64_t first_line) {
    Column& column = *leaves[value.leaf].column;
    const Text text = (value.is_copied ? Text(copies_) : text_).substr(value.start, value.size);
    int32_t code = 0;
    if (value.kind == string || (value.kind != null && column.is_spelled())) {
      code = column.add(text, first_line, true);
      column.review();
    } else if (value.kind == boolean) {
      code = column.add_value(kJsonBoolean, kJsonBooleans, text == "true", text, first_line);
    } else if (value.kind == number) {
      code = keep_number(column, text, first_line);
    }
    if (rules_.keeps_rows) {
      column.codes.resize(size_t(rows));
      column.codes.push_back(code);
    }
  }

  // An integer beyond int64 is kept as its digits, which then label groups.
  static int32_t keep_number(Column& column, Text text, int64_t line) {
    const Number value = read_numbers(text).point;
    if (value.kind == Number::integer)
      return column.add_value(kInteger, kIntegers, value.bits, text, line);
    if (text.size() >= 19 && text.find_first_of(".eE") == Text::npos)
      return column.add(text, line, true);
    return column.add_value(kJsonFloat, kJsonFloats, value.bits, text, line);
  }

  const ColumnRules rules_;
  const Wanted wanted_;
  const size_t most_depth_;
  const size_t most_columns_;
  Spellings wanted_names_;
  std::vector<Treatment> treatments_;  // of the first of those names
  Spellings paths_;
  std::vector<Node> nodes_;
  Spellings leaf_names_;
  Text text_;
  size_t at_ = 0;
  std::vector<Value> pending_;
  std::string copies_;
};

}  // namespace ogive::text
