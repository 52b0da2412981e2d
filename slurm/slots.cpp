#include "slurm/slots.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "core/error.hpp"
#include "core/units.hpp"
#include "slurm/shell.hpp"

namespace gradgauge {
namespace {

constexpr std::size_t most_hosts = 100'000;

bool is_host_name(std::string_view text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !text.empty() && text.front() != '-' && text.find_first_not_of(letters) == std::string_view::npos;
}

}  // namespace

int count_of(const Slots& slots) {
  int count = 0;
  for (const HostSlots& host : slots) count += host.slots;
  return count;
}

int slots_on(const Slots& slots, const std::string& host) {
  int count = 0;
  for (const HostSlots& entry : slots) count += entry.host == host ? entry.slots : 0;
  return count;
}

std::string slots_text(const Slots& slots) {
  std::string text;
  for (const auto& [host, count] : slots) text += fmt::format("{}{}:{}", text.empty() ? "" : ",", host, count);
  return text;
}

Slots parse_slots(std::string_view text, int usual) {
  Slots slots;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    const std::size_t colon = word.find(':');
    const std::string host = word.substr(0, colon);
    if (!is_host_name(host)) throw bad_input("'{}' is not HOST:SLOTS", word);
    const int count = colon == word.npos ? usual : static_cast<int>(parse_integer(word.substr(colon + 1), 0, 10'000));
    const auto known = std::ranges::find(slots, host, &HostSlots::host);
    if (known == slots.end()) {
      slots.push_back({host, count});
    } else if (known->slots != count) {
      throw bad_input("{} is listed with {} slots and with {}", host, known->slots, count);
    }
    if (slots.size() > most_hosts) throw bad_input("more than {} hosts are listed", most_hosts);
  }
  return slots;
}

Slots choose_slots(const Slots& offered, const Slots& given_up, const Slots& running, int most) {
  Slots candidates;
  for (const HostSlots& old : running) candidates.push_back({old.host, slots_on(offered, old.host)});
  std::ranges::copy_if(offered, std::back_inserter(candidates),
                       [&](const HostSlots& entry) { return slots_on(running, entry.host) == 0; });
  Slots chosen;
  for (const auto& [host, slots] : candidates) {
    const int taken = std::min(most, slots - slots_on(given_up, host));
    if (taken <= 0) continue;
    chosen.push_back({host, taken});
    most -= taken;
  }
  return chosen;
}

std::string host_of(const Slots& running, int rank, const std::string& own_name) {
  const auto short_name = [](const std::string& name) { return name.substr(0, name.find('.')); };
  for (const HostSlots& entry : running) {
    if (short_name(entry.host) == short_name(own_name)) return entry.host;
  }
  for (const HostSlots& entry : running) {
    rank -= entry.slots;
    if (rank < 0) return entry.host;
  }
  return own_name;
}

// SLURM_JOB_NODELIST still names the nodes that the job has lost.
std::optional<std::vector<std::string>> live_nodes(const std::string& job) {
  const ShellResult answer = run_shell(fmt::format(
      "exec 2>/dev/null; nodes=$(scontrol show job {} | sed -n 's/^ *NodeList=//p') && [ -n \"$nodes\" ] && "
      "scontrol show hostnames \"$nodes\"",
      shell_quoted(job)));
  if (answer.status != 0) return std::nullopt;
  std::istringstream words(answer.output);
  return std::vector<std::string>(std::istream_iterator<std::string>(words), {});
}

}  // namespace gradgauge
