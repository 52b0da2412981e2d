// What the writers of the report's JSON share. Only they include it: the library's header is slow to compile.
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

Json answers_json(const Study& study, const Questions& questions);

struct Recovery;
Json recovery_json(const Recovery& recovery);

}  // namespace gradgauge
