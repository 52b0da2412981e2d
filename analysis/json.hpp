#pragma once

#include <string>

#include "analysis/questions.hpp"

namespace gradgauge {

struct Study;

// Whole documents, as docs/report.md describes them.
std::string report_json(const Study& study, const Questions& questions = {});
std::string gbench_json(const Study& study);  // Google Benchmark's layout, by its method: means

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(const std::string& text);

}  // namespace gradgauge
