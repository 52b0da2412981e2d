#include "collectives/group.hpp"

#include <array>

#include "core/error.hpp"
#include "core/units.hpp"

namespace gradgauge {

std::string pack_texts(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) {
    const std::uint64_t length = text.size();
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
  return bytes;
}

std::vector<std::string> unpack_texts(std::string_view bytes) {
  std::vector<std::string> texts;
  while (!bytes.empty()) {
    std::uint64_t length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    texts.emplace_back(bytes.substr(sizeof length, length));
    bytes.remove_prefix(sizeof length + length);
  }
  return texts;
}

std::vector<std::string> Group::allgather(std::string_view bytes) {
  return unpack_texts(broadcast(pack_texts(gather(bytes)), 0));
}

void Group::agree(const std::function<void()>& work) {
  std::string failure;  // the exit code as one byte, then the message
  try {
    work();
  } catch (const std::exception& error) {
    failure = static_cast<char>(exit_code_of(error)) + message_of(error);
  }
  std::array<std::int64_t, 2> votes{failure.empty() ? 0 : size() - rank(), failure.empty() ? 1 : 0};
  max(votes);
  if (votes[0] == 0) return;
  const int lowest = size() - static_cast<int>(votes[0]);
  failure = broadcast(failure, lowest);
  const std::string who = votes[1] == 0 ? "" : name_ranks({lowest}, layout().hosts) + ": ";
  throw Error(static_cast<ExitCode>(failure[0]), who + failure.substr(1));
}

void Group::require_memory(const Device& device, std::size_t bytes, std::string_view what) {
  barrier();  // what the ranks took or gave back before this call is now in the figure
  agree([&] {
    const std::size_t sharers = device.info().is_host ? layout().local_size : 1;
    const std::size_t available = device.available_bytes();
    if (bytes > available / sharers) {
      throw bad_input("not enough memory for {}: it needs {} a rank{}, and {} is available", what,
                      readable_bytes(bytes), sharers > 1 ? fmt::format(" for {} ranks on the node", sharers) : "",
                      readable_bytes(available));
    }
  });
}

}  // namespace gradgauge
