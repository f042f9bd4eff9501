// Dates and times in ISO 8601.
#pragma once

#include "spellings.hpp"

namespace ogive::text {

struct Time {
  enum Kind : uint8_t { none, day, local, zoned };
  Kind kind = none;
  int64_t seconds = 0;  // since 1970, in UTC if there is a zone
  int64_t nanoseconds = 0;
};

// Negative unless there are two digits at `at`.
inline int two_digits(Text text, size_t at) {
  if (at + 2 > text.size() || !is_digit(text[at]) || !is_digit(text[at + 1])) return -10'000;
  return 10 * (text[at] - '0') + (text[at + 1] - '0');
}

inline int days_in_month(int year, int month) {
  if (month == 2) return year % 4 || (year % 100 == 0 && year % 400) ? 28 : 29;
  return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

inline int64_t days_since_1970(int year, int month, int day) {
  // Years start in March here, so that a leap day comes last. 400 more keep them positive.
  const int years = year + 400 - (month < 3);
  const int months = month < 3 ? month + 9 : month - 3;
  const int leap_days = years / 4 - years / 100 + years / 400;
  return 365 * years + leap_days + (153 * months + 2) / 5 + day - 865'566;
}

// Such as Z, +01, +0100 or +01:00.
inline bool read_zone(Text text, int& minutes_ahead) {
  minutes_ahead = 0;
  if (text == "Z") return true;
  if (text[0] != '+' && text[0] != '-') return false;
  const bool has_minutes = text.size() == 5 || (text.size() == 6 && text[3] == ':');
  const int hours = two_digits(text, 1);
  const int minutes = has_minutes ? two_digits(text, text.size() - 2) : 0;
  minutes_ahead = (text[0] == '+' ? 1 : -1) * (60 * hours + minutes);
  return (has_minutes || text.size() == 3) && unsigned(hours) < 24 && unsigned(minutes) < 60;
}

inline Time read_time(Text text) {
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return {};
  const int year = 100 * two_digits(text, 0) + two_digits(text, 2);
  const int month = two_digits(text, 5);
  const int day = two_digits(text, 8);
  if (year < 0 || month < 1 || month > 12 || day < 1 || day > days_in_month(year, month)) return {};
  Time time{Time::day, 86'400 * days_since_1970(year, month, day), 0};
  if (text.size() == 10) return time;
  if (text[10] != 'T' && text[10] != ' ') return {};
  size_t at = 10;
  for (const int unit : {3600, 60, 1}) {
    if (unit < 3600 && (at == text.size() || text[at] != ':')) break;
    const int count = two_digits(text, at + 1);
    if (count < 0 || count >= (unit == 3600 ? 24 : 60)) return {};
    time.seconds += unit * count;
    at += 3;
  }
  if (at == 19 && text.size() > 20 && text[at] == '.' && is_digit(text[20])) {
    int unit = 100'000'000;
    for (++at; unit && at < text.size() && is_digit(text[at]); ++at, unit /= 10) {
      time.nanoseconds += unit * (text[at] - '0');
    }
  }
  time.kind = at == text.size() ? Time::local : Time::zoned;
  int minutes_ahead = 0;
  if (time.kind == Time::zoned && !read_zone(text.substr(at), minutes_ahead)) return {};
  time.seconds -= 60 * minutes_ahead;
  return time;
}

}  // namespace ogive::text
