#include "collectives/gpu_choice.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "kernels/gpu.hpp"

namespace gradgauge {

std::vector<int> assign_gpus(const std::vector<std::vector<std::string>>& visible,
                             const std::vector<std::string>& hosts) {
  std::map<std::string, int> rank_on;
  std::vector<int> choices;
  for (int rank = 0; rank < static_cast<int>(visible.size()); ++rank) {
    const std::vector<std::string>& own = visible[rank];
    const auto free = std::find_if(own.begin(), own.end(), [&](const auto& uuid) { return !rank_on.contains(uuid); });
    if (free == own.end()) {
      throw bad_input(
          "{} would share {}: rank {} sees {} GPU{}, and none is free. Start no more ranks on a node than it has GPUs, "
          "and let each see them all: --gpus-per-node=N --ntasks-per-node=N, with srun --gpu-bind=none",
          name_ranks({rank_on.at(own.at(0)), rank}, hosts), own[0], rank, own.size(), own.size() == 1 ? "" : "s");
    }
    rank_on[*free] = rank;
    choices.push_back(static_cast<int>(free - own.begin()));
  }
  return choices;
}

int choose_gpu(Group& group) {
  std::vector<std::string> own;
  group.agree([&] {
    const Watchdog::Wait wait(group.watchdog(), "the GPU driver");
    own = visible_gpus();
  });
  std::vector<std::vector<std::string>> visible;
  for (const std::string& list : group.allgather(pack_texts(own))) visible.push_back(unpack_texts(list));
  return assign_gpus(visible, group.placement().hosts)[group.rank()];
}

}  // namespace gradgauge
