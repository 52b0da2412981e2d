// Enumerations as users spell them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace gradgauge {

// The position of `text` among `names`. Otherwise throws, listing them; `what` is a noun such as "algorithm".
std::size_t index_of_name(std::string_view text, std::span<const std::string_view> names, std::string_view what);

// " Did you mean 'x'?" for the name nearest to a misspelt one, or "" when none is near.
std::string suggestion(std::string_view text, std::span<const std::string_view> names);

// Specialise with `static constexpr std::string_view what` and `static constexpr std::array names`, in the order of
// the enumerators.
template <class Enum>
struct EnumNames;

template <class Enum>
std::string_view name_of(Enum value) {
  return EnumNames<Enum>::names.at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum parse_name(std::string_view text) {
  return static_cast<Enum>(index_of_name(text, EnumNames<Enum>::names, EnumNames<Enum>::what));
}

}  // namespace gradgauge
