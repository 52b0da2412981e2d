#include <algorithm>
#include <ctime>
#include <limits>

#include "collectives/launch.hpp"
#include "collectives/mpi/mpi_group.hpp"

namespace gradgauge {
namespace {

using mpi::check;

double thread_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

class MpiChannel final : public Channel {
 public:
  MpiChannel(mpi::MpiGroup& group, std::size_t slots)
      : hosts_(group.placement().hosts),
        requests_(slots, MPI_REQUEST_NULL),
        peers_(slots, MPI_ANY_SOURCE),
        finished_(slots),
        statuses_(slots) {
    const Watchdog::Wait wait(group.watchdog(), "the other ranks");
    communicator_ = mpi::Communicator::duplicate(group.all());
  }

  void send(std::size_t slot, int to, int tag, std::span<const std::byte> message) override {
    peers_[slot] = to;
    check_transfer(slot, MPI_Issend(message.data(), static_cast<int>(message.size()), MPI_BYTE, to, tag, communicator_,
                                    &requests_[slot]));
  }

  void receive(std::size_t slot, int tag, std::span<std::byte> message) override {
    peers_[slot] = MPI_ANY_SOURCE;
    check_transfer(slot, MPI_Irecv(message.data(), static_cast<int>(message.size()), MPI_BYTE, MPI_ANY_SOURCE, tag,
                                   communicator_, &requests_[slot]));
  }

  void cancel(std::size_t slot) override {
    if (!is_busy(slot)) return;
    check(MPI_Cancel(&requests_[slot]), "MPI_Cancel");
    check(MPI_Wait(&requests_[slot], MPI_STATUS_IGNORE), "MPI_Wait");
  }

  // Over TCP a test moves one fragment of a message, and MPI does not say whether it did. But a test that copied data
  // costs more than an idle one, so this goes on until two in a row were cheap.
  bool poll() override {
    constexpr double fragment_seconds = 10e-6;
    constexpr int most_tests = 4096;
    bool any_ended = false;
    double before = thread_cpu_seconds();
    for (int tests = 0, idle = 0; tests < most_tests && idle < 2; ++tests) {
      if (std::all_of(requests_.begin(), requests_.end(), [](MPI_Request each) { return each == MPI_REQUEST_NULL; })) {
        break;
      }
      const bool ended = test();
      const double after = thread_cpu_seconds();
      const double cost = after - std::exchange(before, after);
      // It rises slowly, so that it follows the cost of an idle test as connections are added.
      if (!ended) cheapest_test_ = std::min(cheapest_test_ * 1.001, cost);
      idle = ended || cost > 2 * cheapest_test_ + fragment_seconds ? 0 : idle + 1;
      any_ended = any_ended || ended;
    }
    return any_ended;
  }

  bool is_busy(std::size_t slot) const override { return requests_[slot] != MPI_REQUEST_NULL; }
  int peer(std::size_t slot) const override { return peers_[slot]; }

 private:
  bool test() {
    int count = 0;
    const int status =
        MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count, finished_.data(), statuses_.data());
    if (status != MPI_ERR_IN_STATUS) check(status, "MPI_Testsome");
    for (int i = 0; i < count; ++i) {
      int& peer = peers_[finished_[i]];
      if (peer == MPI_ANY_SOURCE) peer = statuses_[i].MPI_SOURCE;
      if (status == MPI_ERR_IN_STATUS) check_transfer(finished_[i], statuses_[i].MPI_ERROR);
    }
    return count > 0;
  }

  void check_transfer(std::size_t slot, int status) const {
    if (status == MPI_SUCCESS) return;
    const std::string peer = peers_[slot] < 0 ? "another rank" : name_ranks({peers_[slot]}, hosts_);
    check(status, ("a message to or from " + peer).c_str());
  }

  const std::vector<std::string> hosts_;
  mpi::Communicator communicator_;
  std::vector<MPI_Request> requests_;  // by slot
  std::vector<int> peers_;             // by slot
  std::vector<int> finished_;
  std::vector<MPI_Status> statuses_;
  double cheapest_test_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::unique_ptr<Channel> make_channel(Group& world, std::size_t slots) {
  return std::make_unique<MpiChannel>(dynamic_cast<mpi::MpiGroup&>(world), slots);
}

}  // namespace gradgauge
