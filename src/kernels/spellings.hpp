// Texts, and tables that number the distinct ones in the order in which they first come.
//
// No result depends on the hash of a table. Its seed is random, so no input can be made to collide.
#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace ogive::text {

using Text = std::string_view;

template <class Word>
Word load(const char* bytes) {
  Word word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

inline bool is_digit(char letter) { return uint8_t(letter - '0') < 10; }
inline bool is_letter(char letter) { return uint8_t((letter | 0x20) - 'a') < 26; }
inline bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

// `lower` has no capitals.
inline bool equals_in_any_case(Text text, Text lower) {
  if (text.size() != lower.size()) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((is_letter(text[i]) ? text[i] | 0x20 : text[i]) != lower[i]) return false;
  }
  return true;
}

inline bool is_among(Text text, const std::vector<std::string>& lower_words) {
  for (const std::string& word : lower_words) {
    if (equals_in_any_case(text, word)) return true;
  }
  return false;
}

// Without a call, for the lengths that most cells have.
inline bool are_equal(Text a, Text b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size < 8 || size > 24) return a == b;
  const auto differences = [&](size_t at) {
    return load<uint64_t>(&a[at]) ^ load<uint64_t>(&b[at]);
  };
  return !(differences(0) | differences(size / 2 - 4) | differences(size - 8));
}

struct Seed {
  uint64_t first, second;
};

inline const Seed kSeed = [] {
  std::random_device device;
  const auto word = [&] { return uint64_t{device()} << 32 | device(); };
  return Seed{word(), word()};
}();

inline uint64_t folded_product(uint64_t a, uint64_t b) {
  const __uint128_t product = __uint128_t{a} * b;
  return uint64_t(product) ^ uint64_t(product >> 64);
}

inline uint64_t scrambled(uint64_t word) { return folded_product(word, 0x9E3779B97F4A7C15); }

inline uint64_t hash_of(Text text, const Seed& seed = kSeed) {
  const char* bytes = text.data();
  const size_t size = text.size();
  uint64_t state = seed.second;
  uint64_t first = 0;
  uint64_t last = 0;
  if (size >= 8) {
    for (size_t at = 0; at + 16 < size; at += 16) {
      const uint64_t next = load<uint64_t>(bytes + at + 8);
      state = folded_product(load<uint64_t>(bytes + at) ^ seed.first, next ^ state);
    }
    first = load<uint64_t>(bytes + (size > 16 ? size - 16 : 0));
    last = load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    first = load<uint32_t>(bytes);
    last = load<uint32_t>(bytes + size - 4);
  } else if (size) {
    first = uint8_t(bytes[0]) << 16 | uint8_t(bytes[size / 2]) << 8 | uint8_t(bytes[size - 1]);
  }
  return scrambled(folded_product(first ^ seed.first, last ^ state) + size);
}

// An open hash table of the numbers of texts that its user keeps.
class TextIndex {
 public:
  size_t size() const { return size_; }

  void reserve(size_t texts) {
    size_t slots = 16;
    while (slots < 2 * texts) slots *= 2;
    if (slots > slots_.size()) resize(slots);
  }

  void prefetch(uint64_t hash) const {
    if (!slots_.empty()) __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]);
  }

  // The text's number, which is the size before the call if the text is new.
  template <class TextOf>
  uint32_t number(Text text, uint64_t hash, TextOf text_of) {
    if (2 * size_ >= slots_.size()) resize(slots_.empty() ? 16 : 4 * slots_.size());
    const size_t mask = slots_.size() - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
      Slot& slot = slots_[at];
      if (!slot.successor) {
        slot = {uint32_t(hash), uint32_t(++size_)};
        return slot.successor - 1;
      }
      if (slot.hash == uint32_t(hash) && are_equal(text_of(slot.successor - 1), text)) {
        return slot.successor - 1;
      }
    }
  }

 private:
  struct Slot {
    uint32_t hash;
    uint32_t successor;  // of the number, so that zero is free
  };

  void resize(size_t slots) {
    std::vector<Slot> larger(slots);
    for (const Slot slot : slots_) {
      if (!slot.successor) continue;
      size_t at = slot.hash & (slots - 1);
      while (larger[at].successor) at = (at + 1) & (slots - 1);
      larger[at] = slot;
    }
    slots_.swap(larger);
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

// Distinct texts, with copies of their letters.
class Spellings {
 public:
  std::vector<char> letters;
  std::vector<int64_t> stops;

  size_t size() const { return stops.size(); }

  Text operator[](size_t number) const {
    const int64_t start = number ? stops[number - 1] : 0;
    return {letters.data() + start, size_t(stops[number] - start)};
  }

  void expect(double factor) {
    index_.reserve(size_t(double(size()) * factor));
    stops.reserve(size_t(double(size()) * factor));
    letters.reserve(size_t(double(letters.size()) * factor));
  }

  void prefetch(uint64_t hash) const { index_.prefetch(hash); }

  uint32_t number(Text text) { return number(text, hash_of(text)); }

  uint32_t number(Text text, uint64_t hash) {
    const uint32_t found = index_.number(text, hash, [&](size_t n) { return (*this)[n]; });
    if (found == size()) {
      letters.insert(letters.end(), text.begin(), text.end());
      stops.push_back(int64_t(letters.size()));
    }
    return found;
  }

 private:
  TextIndex index_;
};

// Counts cells of up to eight bytes under those bytes themselves, with no comparison of texts.
// The key zero, of an empty cell, finds a free slot, whose code is zero.
class ShortCells {
 public:
  struct Slot {
    uint64_t key;
    uint32_t code;
    uint32_t count;
  };

  // Needs eight readable bytes. Cells that differ only by NULs at their end share a key.
  static uint64_t key_of(const char* bytes, size_t size) {
    static constexpr uint64_t kMasks[] = {
        0,           0xFF,         0xFFFF,         0xFFFFFF,
        0xFFFFFFFF,  0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF,
        ~uint64_t{0}};
    return load<uint64_t>(bytes) & kMasks[size];
  }

  // What a loop keeps in registers. It is of no use after `add`.
  struct View {
    Slot* slots;
    size_t mask;
    uint64_t seed;

    // The key's slot, or else a free one.
    Slot& find(uint64_t key) const {
      for (size_t at = scrambled(key ^ seed) & mask;; at = (at + 1) & mask) {
        if (__builtin_expect(slots[at].key == key, 1) || !slots[at].key) return slots[at];
      }
    }
  };

  View view() {
    if (slots_.empty()) slots_.resize(8);
    return {slots_.data(), slots_.size() - 1, kSeed.first};
  }

  // Once the table would no longer be in cache, it takes no more keys.
  void add(uint64_t key, uint32_t code) {
    if (size_ >= kMostKeys) return;
    if (4 * ++size_ > slots_.size()) {
      std::vector<Slot> smaller(2 * slots_.size());
      smaller.swap(slots_);
      for (const Slot slot : smaller) {
        if (slot.key) view().find(slot.key) = slot;
      }
    }
    view().find(key) = {key, code, 0};
  }

  const std::vector<Slot>& slots() const { return slots_; }

 private:
  static constexpr size_t kMostKeys = 1 << 14;
  std::vector<Slot> slots_;
  size_t size_ = 0;
};

inline size_t count_byte(Text text, char byte) {
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += 240) {
    uint8_t some = 0;  // narrow, so that the loop is vectorised well
    for (const char letter : text.substr(at, 240)) some += letter == byte;
    count += some;
  }
  return count;
}

// How many of the first bytes are ASCII.
inline size_t ascii_prefix(Text text) {
  size_t at = 0;
  for (; at + 64 <= text.size(); at += 64) {
    uint64_t all = 0;
    for (size_t k = 0; k < 64; k += 8) all |= load<uint64_t>(&text[at + k]);
    if (all & 0x8080808080808080) break;
  }
  while (at < text.size() && uint8_t(text[at]) < 0x80) ++at;
  return at;
}

// How many of the first bytes are whole characters of UTF-8.
inline size_t utf8_prefix(Text text) {
  size_t at = 0;
  while (at < text.size()) {
    if (at + 16 <= text.size() &&
        !((load<uint64_t>(&text[at]) | load<uint64_t>(&text[at + 8])) & 0x8080808080808080)) {
      at += 16;
      continue;
    }
    while (at < text.size() && uint8_t(text[at]) < 0x80) ++at;
    if (at == text.size()) break;
    const uint8_t lead = text[at];
    const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || at + length > text.size()) break;
    // The second byte's range leaves out overlong forms, surrogates and what is beyond Unicode.
    const uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    bool is_valid = uint8_t(text[at + 1]) >= least && uint8_t(text[at + 1]) <= most;
    for (size_t k = 2; k < length; ++k) is_valid &= (text[at + k] & 0xC0) == 0x80;
    if (!is_valid) break;
    at += length;
  }
  return at;
}

}  // namespace ogive::text
