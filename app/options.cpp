#include "app/options.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"

namespace gradgauge {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  for (const std::string& text : texts) {
    for (std::size_t first = 0; first <= text.size();) {
      const std::size_t comma = std::min(text.find(',', first), text.size());
      first = std::min(text.find_first_not_of(' ', first), comma);
      items.push_back(text.substr(first, comma - first));
      first = comma + 1;
    }
  }
  return items;
}

bool parse_switch(std::string_view text) {
  constexpr std::array<std::string_view, 8> words{"off", "on", "false", "true", "no", "yes", "0", "1"};
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return index_of_name(lower, words, "truth value") % 2 == 1;
}

std::string parse_text(std::string_view text) {
  if (text.empty()) throw bad_input("the value is empty");
  return std::string(text);
}

}  // namespace

Codec<std::string> as_text(std::string placeholder) {
  return {std::move(placeholder), parse_text, [](const std::string& text) { return text; }};
}

Codec<Path> as_path(std::string placeholder) {
  return {std::move(placeholder), parse_text, [](const Path& path) { return path.string(); }};
}

Codec<std::size_t> as_bytes() { return {"SIZE", parse_bytes, exact_bytes}; }

Codec<double> as_real(double lowest, double highest) {
  return {"X", [=](std::string_view text) { return parse_real(text, lowest, highest); },
          [](double value) { return fmt::format("{}", value); }};
}

Codec<bool> as_switch() {
  return {"on|off", parse_switch, [](bool value) { return value ? "on" : "off"; }};
}

void OptionTable::add_flag(std::string name, bool& target, std::string help) {
  add(std::move(name), target, as_switch(), std::move(help));
  options_.back().kind = Option::Kind::flag;
}

const Option& OptionTable::find(std::string_view name) const {
  std::string dashed(name);
  std::replace(dashed.begin(), dashed.end(), '_', '-');
  std::vector<std::string_view> names;
  for (const Option& option : options_) {
    if (option.name == name || option.name == dashed) return option;
    if (!option.is_positional()) names.emplace_back(option.name);
  }
  throw bad_input("unknown option '{}'.{}", name, suggestion(dashed, names));
}

void OptionTable::set(std::string_view name, const std::vector<std::string>& texts) const {
  const Option& option = find(name);
  const bool is_list = option.kind == Option::Kind::list;
  try {
    if (texts.empty()) throw bad_input("needs a value");
    if (texts.size() > 1 && !is_list) throw bad_input("takes one value, not {}", texts.size());
    option.set(is_list && !option.is_positional() ? split_at_commas(texts) : texts);
  } catch (const Error& error) {
    throw bad_input("{}: {}", option.name, error.what());
  }
}

TextMap OptionTable::values() const {
  TextMap values;
  for (const Option& option : options_) {
    if (std::string text = option.get(); !text.empty()) values[option.name] = std::move(text);
  }
  return values;
}

}  // namespace gradgauge
