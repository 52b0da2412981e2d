#pragma once

#include <deque>
#include <string>
#include <vector>

#include "benchmarks/cases.hpp"
#include "kernels/check_pattern.hpp"

namespace gradgauge {

// A case of the collectives. Making and destroying one are collective.
class Trial final : public Experiment {
 public:
  Trial(Group& group, Device& device, const CaseSpec& spec);

  void prepare() override;  // writes values that differ from the last iteration's
  void run() override;
  void check() override;  // every element, for equality

  // The two halves of run().
  void queue();
  void synchronize() { engine_.synchronize(); }

  const std::string& name() const override { return spec_.record.name; }
  BenchCase describe() const override;

 private:
  void call_transport();
  void submit(Reducer& reducer) const;
  CheckPattern expected_pattern(int round, DType type) const;
  int rounds_of(int rank) const { return spec_.rounds_of.empty() ? 1 : spec_.rounds_of[rank]; }
  std::size_t shift_of(int round, std::size_t handle) const;

  const CaseSpec& spec_;
  Engine engine_;
  const int own_rounds_;
  // One for each round of an iteration, so that all can be filled before the clock starts and checked after it.
  std::deque<Reducer> reducers_;
  Memory source_;                 // of a call out of place
  std::vector<double> ready_at_;  // by tensor, in a backward pass
  CheckPattern own_;
  std::vector<std::map<DType, CheckPattern>> expected_;  // by round
  std::size_t iteration_ = 0;
  int joined_last_ = 0;
};

}  // namespace gradgauge
