#pragma once

#include <string>

#include "analysis/questions.hpp"

namespace gradgauge {

struct Study;

// The whole document, as docs/report.md describes it.
std::string report_json(const Study& study, const Questions& questions = {});

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(const std::string& text);

}  // namespace gradgauge
