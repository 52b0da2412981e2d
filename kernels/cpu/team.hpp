// How CPU kernels divide their work. The division depends on the thread count and the shape alone, so results do too.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace gradgauge {

constexpr std::size_t line_floats = 16;  // a cache line, which threads should not share

inline std::size_t rounded_up(std::size_t count, std::size_t unit) { return (count + unit - 1) / unit * unit; }

struct Range {
  std::size_t first = 0;
  std::size_t size = 0;

  std::size_t end() const { return first + size; }
};

// One of `parts` nearly equal parts of [0, count), cut at multiples of `unit`. It may be empty.
inline Range part_of(std::size_t count, int part, int parts, std::size_t unit = 1) {
  const std::size_t units = (count + unit - 1) / unit;
  const std::size_t first = std::min(count, units * part / parts * unit);
  return {first, std::min(count, units * (part + 1) / parts * unit) - first};
}

// The fewest parts of [0, count) that leave none larger than `most`.
inline int parts_of_at_most(std::size_t count, std::size_t most) { return static_cast<int>((count + most - 1) / most); }

// Decaying optimizer state reaches the denormal numbers, on which some processors are a hundred times slower. This
// thread treats them as zero while the object lives; the collectives and other code still see them.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(control()) { set_control(saved_ | flush_bits); }
  FlushDenormals(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_control(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t flush_bits = 0x8040;  // MXCSR's FTZ and DAZ
  static std::uint64_t control() { return _mm_getcsr(); }
  static void set_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t flush_bits = 1 << 24;  // FPCR's FZ
  static std::uint64_t control() {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
  static constexpr std::uint64_t flush_bits = 0;
  static std::uint64_t control() { return 0; }
  static void set_control(std::uint64_t /*bits*/) {}
#endif

  std::uint64_t saved_;
};

// Calls body(part) for each part, on a thread each.
template <class Body>
void in_parallel(int parts, const Body& body) {
  if (parts == 1) {
    const FlushDenormals flush;
    body(0);
    return;
  }
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    const FlushDenormals flush;
    body(part);
  }
}

// All threads, or one for work on so few floats that waking the others costs more. Never a number in between, since
// OpenMP may end the idle threads and start them anew.
inline int parts_for(std::size_t floats, int threads) { return floats < 16384 ? 1 : threads; }

// Calls body(range) for the parts of [0, count) that are not empty.
template <class Body>
void in_ranges(int parts, std::size_t count, std::size_t unit, const Body& body) {
  in_parallel(parts, [&](int part) {
    const Range range = part_of(count, part, parts, unit);
    if (range.size > 0) body(range);
  });
}

}  // namespace gradgauge
