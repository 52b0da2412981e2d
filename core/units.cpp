#include "core/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <sstream>

#include "core/error.hpp"

namespace gradgauge {
namespace {

constexpr std::array<std::string_view, 5> byte_units{"B", "KiB", "MiB", "GiB", "TiB"};

template <class Number>
Number parse_number(std::string_view text, Number lowest, Number highest, std::string_view kind) {
  Number value{};
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const char* end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data() + (has_plus ? 1 : 0), end, value);
  if (failure != std::errc{} || stop != end || !(value >= lowest && value <= highest)) {
    throw bad_input("'{:.60}' is not a {} from {} to {}", text, kind, lowest, highest);
  }
  return value;
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest) {
  return parse_number(text, lowest, highest, "whole number");
}

double parse_real(std::string_view text, double lowest, double highest) {
  return parse_number(text, lowest, highest, "number");
}

std::uint64_t parse_bytes(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data(), end, number);
  std::string unit(std::find_if(stop, end, [](char letter) { return letter != ' '; }), end);
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::string tail = unit.empty() ? "" : unit.substr(1);
  const bool prefixed = power != 0 && power != std::string_view::npos;
  if (failure == std::errc{} && prefixed && tail == "b") {
    throw bad_input("'{}' could count in 1000s or 1024s: write {}{}, or a number of bytes", text, number,
                    byte_units.at(power));
  }
  if (failure != std::errc{} || std::isnan(number) || std::signbit(number) ||
      !(prefixed ? tail.empty() || tail == "ib" : power == 0 && tail.empty())) {
    throw bad_input("'{}' is not a size such as 4096, 64KiB or 25M", text);
  }
  const double bytes = std::ldexp(number, static_cast<int>(10 * power));
  if (bytes > 0x1p50) throw bad_input("'{}' is over the limit of 1024TiB", text);
  if (bytes != std::floor(bytes)) throw bad_input("'{}' is not a whole number of bytes", text);
  return static_cast<std::uint64_t>(bytes);
}

std::string exact_bytes(std::uint64_t bytes) {
  std::size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power + 1 < byte_units.size(); ++power) bytes /= 1024;
  return fmt::format("{}{}", bytes, byte_units.at(power));
}

std::string readable_bytes(double bytes) {
  std::size_t power = 0;
  for (; bytes >= 1024 && power + 1 < byte_units.size(); ++power) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, bytes == std::floor(bytes) ? 0 : 1, byte_units.at(power));
}

std::set<int> cpus_in(const std::string& list) {
  constexpr int highest_cpu = 1 << 16;  // a damaged run file may say anything
  std::set<int> cpus;
  std::istringstream in(list);
  for (int first = 0; in >> first; in.ignore()) {
    int last = first;
    if (in.peek() == '-') in.ignore() >> last;
    for (int cpu = std::max(first, 0); cpu <= std::min(last, highest_cpu); ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

}  // namespace gradgauge
