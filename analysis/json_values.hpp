// What the writers of JSON share. Only they include it: the library's header is slow to compile.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "analysis/answers.hpp"

namespace gradgauge {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite null.
std::string json_text(const Json& value, int indent = -1);

Json answers_json(const Study& study, const Questions& questions);
Json unreadable_json(const Study& study);

}  // namespace gradgauge
