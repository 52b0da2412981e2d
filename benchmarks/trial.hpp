#pragma once

#include <deque>
#include <string>
#include <vector>

#include "benchmarks/cases.hpp"
#include "kernels/check_pattern.hpp"

namespace gradgauge {

// One case, set up on this rank. An iteration is prepare(), run() and check(), of which only run() is timed.
// Making and destroying one are collective.
class Trial {
 public:
  Trial(Group& group, Device& device, const CaseSpec& spec);

  void prepare();  // writes values that differ from the last iteration's
  void run();
  void check();  // every element, for equality

  const std::string& name() const { return spec_.record.name; }
  std::int64_t wrong() const { return wrong_; }  // elements on this rank, so far
  const std::string& first_fault() const { return first_fault_; }

  // The case's record with its sizes filled in.
  BenchCase describe() const;

 private:
  void submit(Reducer& reducer) const;
  CheckPattern expected_pattern(int round, DType type) const;
  int rounds_of(int rank) const { return spec_.rounds_of.empty() ? 1 : spec_.rounds_of[rank]; }
  std::size_t shift_of(int round, std::size_t handle) const;

  const CaseSpec& spec_;
  Engine engine_;
  const int own_rounds_;
  // One for each round of an iteration, so that all can be filled before the clock starts and checked after it.
  std::deque<Reducer> reducers_;
  CheckPattern own_;
  std::vector<std::map<DType, CheckPattern>> expected_;  // by round
  std::size_t iteration_ = 0;
  int joined_last_ = 0;
  std::int64_t wrong_ = 0;
  std::string first_fault_;
};

}  // namespace gradgauge
