// Numbers and sizes as users type and read them.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace gradgauge {

// A decimal whole number in [lowest, highest].
std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest);

// A finite number in [lowest, highest], such as 0.5 or 1e-3.
double parse_real(std::string_view text, double lowest, double highest);

// 4096, 4K, 4 KiB or 1.5M, in either case: powers of 1024. KB, MB and GB are refused, since tools disagree on them.
std::uint64_t parse_bytes(std::string_view text);

// Exact, and read back by parse_bytes: 25MiB, 460KiB, 1000B.
std::string exact_bytes(std::uint64_t bytes);

// Rounded, for reading: 89.9 MiB.
std::string readable_bytes(double bytes);

// The numbers of a list such as 0-3,8.
std::set<int> cpus_in(const std::string& list);

}  // namespace gradgauge
