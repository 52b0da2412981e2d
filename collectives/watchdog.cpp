#include "collectives/watchdog.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <optional>
#include <set>

#include "core/clock.hpp"
#include "core/error.hpp"

namespace gradgauge {

std::string name_ranks(const std::vector<int>& ranks, const std::vector<std::string>& hosts) {
  constexpr int most_runs = 8;
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  std::size_t first = 0;
  for (int run = 0; run < most_runs && first < ranks.size(); ++run) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1 &&
           (hosts.empty() || hosts[ranks[last + 1]] == hosts[ranks[first]])) {
      ++last;
    }
    text += fmt::format("{}{}", run == 0 ? "" : ", ", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    if (!hosts.empty()) text += fmt::format(" ({})", hosts[ranks[first]]);
    first = last + 1;
  }
  if (first < ranks.size()) text += fmt::format(" and {} more", ranks.size() - first);
  return text;
}

// One wait that has passed the warning time. Its note exists as long as it does.
class Watchdog::Stall {
 public:
  Stall(Identity identity, std::string_view what) : identity_(std::move(identity)), what_(what) {
    if (identity_.notes.empty()) return;
    std::error_code ignored;
    std::filesystem::create_directories(identity_.notes, ignored);
    noted_ = static_cast<bool>(std::ofstream(note()) << what_ << '\n' << std::flush);
  }
  Stall(const Stall&) = delete;
  ~Stall() {
    if (!noted_) return;
    ::unlink(note().c_str());
    ::rmdir(identity_.notes.c_str());  // fails until the last note is gone
  }

  // Of the waiting ranks only the lowest speaks, unless told to. Returns whether this one need not wait for that.
  bool report(double seconds, std::string_view consequence, bool even_if_not_lowest) const {
    std::set<std::string> notes;
    std::error_code failure;
    if (noted_) {
      for (std::filesystem::directory_iterator entry(identity_.notes, failure), end; entry != end;
           entry.increment(failure)) {
        notes.insert(entry->path().filename().string());
      }
    }
    if (noted_ && !notes.contains(note().filename())) return true;  // another rank has spoken and cleared up
    bool lowest = noted_ || identity_.rank == 0;
    std::vector<int> missing;
    for (int rank = 0; noted_ && rank < identity_.expected; ++rank) {
      if (!notes.contains(std::to_string(rank))) {
        missing.push_back(rank);
      } else if (rank < identity_.rank) {
        lowest = false;
      }
    }
    if (!lowest && !even_if_not_lowest) return false;
    const std::string finding = !noted_           ? ""
                                : missing.empty() ? " Every rank is waiting: suspect the network or the MPI library."
                                                  : fmt::format(" Missing: {}.", name_ranks(missing, identity_.hosts));
    fmt::print(stderr, "gradgauge: rank {} has waited {:.0f} s for {}.{} {}\n", identity_.rank, seconds, what_, finding,
               consequence);
    return true;
  }

  void clear_all_notes() const {
    std::error_code ignored;
    if (noted_) std::filesystem::remove_all(identity_.notes, ignored);
  }

  bool warned = false;

 private:
  Path note() const { return identity_.notes / std::to_string(identity_.rank); }

  Identity identity_;
  std::string what_;
  bool noted_ = false;
};

Watchdog::Wait::Wait(Watchdog& watchdog, std::string_view what) : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog_.mutex_);
  if (watchdog_.depth_++ == 0) {
    watchdog_.what_ = what;
    ++watchdog_.waits_;
  }
}

Watchdog::Wait::~Wait() {
  const std::lock_guard lock(watchdog_.mutex_);
  if (--watchdog_.depth_ == 0) watchdog_.what_ = {};
}

Watchdog::Watchdog(WatchdogOptions options, int rank)
    : options_(std::move(options)), identity_{.rank = rank}, thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::identify(int rank, std::vector<std::string> hosts, const std::string& launch) {
  const std::lock_guard lock(mutex_);
  const auto ranks = static_cast<int>(hosts.size());
  identity_ = {rank, std::move(hosts), options_.folder / (".waiting-" + launch), ranks};
}

Path Watchdog::notes_folder() {
  const std::lock_guard lock(mutex_);
  return identity_.notes;
}

void Watchdog::expect_ranks(int count) {
  const std::lock_guard lock(mutex_);
  identity_.expected = count;
}

void Watchdog::watch() {
  const bool limited = options_.limit_seconds > 0;
  const double note_after =
      limited ? std::min(options_.warning_seconds, options_.limit_seconds / 2) : options_.warning_seconds;
  const double grace = std::min(10.0, note_after);  // for the other waiting ranks to leave their notes
  const double tick = std::min(1.0, note_after / 8);

  std::optional<Stall> stall;
  std::uint64_t watched = 0;
  double waited = 0;
  std::unique_lock lock(mutex_);
  for (double last = now(); !wake_.wait_for(lock, std::chrono::duration<double>(tick), [&] { return closing_; });) {
    const bool same_wait = depth_ > 0 && std::exchange(watched, waits_) == waits_;
    // Time for which the whole job was suspended does not count.
    const double earlier = std::exchange(last, now());
    const double passed = std::min(last - earlier, 4 * tick);
    waited = same_wait ? waited + passed : 0;
    if (waited < note_after && !stall) continue;
    const Identity identity = stall ? Identity{} : identity_;
    const std::string what(what_);
    lock.unlock();
    if (!same_wait) {
      stall.reset();
    } else if (!stall) {
      stall.emplace(identity, what);
    } else if (limited && waited >= options_.limit_seconds) {
      // The others stay for a while, since the launcher kills the speaker as soon as any rank exits.
      if (stall->report(waited, "Giving up (--stall-limit).", waited >= options_.limit_seconds + grace + 1)) {
        std::fflush(nullptr);
        stall->clear_all_notes();
        _exit(static_cast<int>(ExitCode::stalled));
      }
    } else if (!stall->warned && waited >= note_after + grace) {
      stall->report(waited, limited ? fmt::format("The run ends at {} s.", options_.limit_seconds) : "", false);
      stall->warned = true;
    }
    lock.lock();
  }
}

}  // namespace gradgauge
