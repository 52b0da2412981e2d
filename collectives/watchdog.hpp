// Ends a process whose wait for other ranks lasts too long, and says which ranks are missing.
//
// It makes no MPI call, since it is MPI that blocks. A rank whose wait passes the warning time leaves a note in a
// folder that all ranks see. Ranks without a note are not waiting, so they are the ones waited for. While
// one of those is using the CPU it keeps saying so there, and the others' patience starts again.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "core/files.hpp"

namespace gradgauge {

struct WatchdogOptions {
  double warning_seconds = 60;
  double limit_seconds = 600;  // 0 for no limit
  Path folder = ".";           // for the notes
  // Called just before the process ends, with the ranks that were waited for and every rank's host.
  std::function<void(const std::vector<int>& missing, const std::vector<std::string>& hosts)> on_giving_up;
};

class Watchdog {
 public:
  // Marks a blocking call. Where waits nest, the outermost describes them. `what` must outlive the object, and
  // completes the sentence "waited 60 s for ...".
  class Wait {
   public:
    Wait(Watchdog& watchdog, std::string_view what);
    Wait(const Wait&) = delete;
    ~Wait();

   private:
    Watchdog& watchdog_;
  };

  // `rank` is the launcher's word for it, until identify() gives MPI's.
  Watchdog(WatchdogOptions options, int rank);
  Watchdog(const Watchdog&) = delete;
  ~Watchdog();

  const WatchdogOptions& options() const { return options_; }

  // `launch` is the same on all ranks, and differs between launches that share the folder.
  void identify(int rank, std::vector<std::string> hosts, const std::string& launch);
  Path notes_folder();

  // Only ranks 0 to count - 1 take part in the waits from here on, so no other is named as missing.
  void expect_ranks(int count);

  // A host spins while its GPU hangs. From here on only a new wait is a sign of work, as each step and batch has one.
  void distrust_cpu_time();

 private:
  struct Identity {
    int rank = 0;
    std::vector<std::string> hosts;  // by rank
    Path notes;                      // empty until identified
    int expected = 0;                // ranks
  };
  class Stall;

  void watch();
  [[noreturn]] void give_up(const std::vector<int>& missing, const Identity& identity) const;

  const WatchdogOptions options_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Identity identity_;
  std::string_view what_;
  int depth_ = 0;
  std::uint64_t waits_ = 0;  // counts outermost waits, so that a waiting rank need not read a clock
  bool trusts_cpu_time_ = true;
  bool closing_ = false;
  std::thread thread_;
};

// "rank 2", "ranks 1-3, 7", or with hosts "rank 2 (node3)". Long lists are cut. `ranks` is sorted.
std::string name_ranks(const std::vector<int>& ranks, const std::vector<std::string>& hosts = {});

}  // namespace gradgauge
