#pragma once

#include <cstdint>
#include <string>

#include "store/run.hpp"

namespace gradgauge {

// One case, set up on this rank. An iteration is prepare(), a barrier, lead_in(), run() and check(), of which only
// run() is timed.
class Experiment {
 public:
  virtual ~Experiment() = default;

  virtual void prepare() = 0;
  virtual void lead_in() {}
  virtual void run() = 0;
  virtual void check() = 0;

  virtual bool takes_part() const { return true; }     // otherwise this rank's time counts as 0
  virtual int fewest_iterations() const { return 6; }  // the fewest that give a median a 95% interval

  virtual const std::string& name() const = 0;
  virtual BenchCase describe() const = 0;  // the case's record with its sizes filled in

  std::int64_t wrong() const { return wrong_; }  // elements on this rank, so far
  const std::string& first_fault() const { return first_fault_; }

 protected:
  std::int64_t wrong_ = 0;
  std::string first_fault_;
};

}  // namespace gradgauge
