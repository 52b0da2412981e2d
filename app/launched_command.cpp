#include "app/launched_command.hpp"

#include <algorithm>

#include "app/provenance.hpp"
#include "collectives/declaration.hpp"
#include "collectives/launch.hpp"
#include "store/run_file.hpp"

namespace gradgauge {
namespace {

std::unique_ptr<Device> make_device(DeviceKind kind, int threads) {
  if (kind == DeviceKind::cuda) throw bad_input("device: this build has no CUDA back end");
  return make_cpu_device(threads);
}

}  // namespace

void LaunchedCommand::add_exchange_options(EngineOptions& engine, Compression& compression) {
  Codec<std::size_t> as_segment = as_bytes();
  as_segment.parse = [](std::string_view text) {
    const std::size_t bytes = parse_bytes(text);
    if (bytes == 0 || bytes % 8 != 0 || bytes > 64 << 20)
      throw bad_input("'{}' is not a multiple of 8 from 8B to 64MiB", text);
    return bytes;
  };
  options_.add("compression", compression, as_name<Compression>(), "The type that f32 and f64 are summed in");
  options_.add("segment", engine.transport.segment_bytes, as_segment, "The size of ring's messages");
  options_.add("overlap", engine.overlap, as_switch(), "Let full buckets leave while later tensors are still coming");
  options_.add("join-divisor", engine.divisor, as_name<JoinDivisor>(),
               "Which ranks an average counts while some have joined");
}

void LaunchedCommand::add_launch_options() {
  options_.add("device", device_, as_name<DeviceKind>(), "Where tensors live");
  options_.add("threads", threads_, as_integer(1, 1024), "CPU threads of each rank's arithmetic");
  options_.add("out", out_, as_path("FILE"), "The HDF5 run file to write");
  options_.add_flag("json", json_, "Print one JSON object for each result, and nothing else");
  options_.add("stall-warning", watchdog_.warning_seconds, as_real(0.1, 1e6),
               "Seconds of waiting before the missing ranks are named");
  options_.add("stall-limit", watchdog_.limit_seconds, as_real(0, 1e6),
               "Seconds of waiting that end the run with exit code 3; 0 for never");
}

ExitCode LaunchedCommand::run(const std::vector<std::string>& arguments) {
  if (out_) watchdog_.folder = folder_of(*out_);
  return run_on_all_ranks(watchdog_, [&](Group& group) {
    try {
      run_on_rank(group, arguments);
    } catch (const std::exception& error) {
      record_.completed = false;
      record_.failure = message_of(error);
      try {
        if (saved_) write_run(*out_, record_);
      } catch (const Error&) {  // the file stays marked as partial, and the first failure is the one to report
      }
      throw;
    }
  });
}

void LaunchedCommand::run_on_rank(Group& group, const std::vector<std::string>& arguments) {
  // Paths may differ between nodes. Any other difference would put the ranks out of step.
  std::vector<Setting> settings{{"the command", name()}};
  for (const Option& option : options_.all()) {
    const bool is_path = option.placeholder == "DIR" || option.placeholder == "FILE";
    const std::string value = option.get();
    settings.emplace_back("the option " + option.name, value.empty() ? "not given" : is_path ? "given" : value);
  }
  compare_declarations(group, settings);

  std::unique_ptr<Device> device;
  group.agree([&] { device = make_device(device_, threads_); });
  record_ = describe_launch(group, *device, threads_, arguments);
  const std::vector<std::string> warnings = std::exchange(record_.warnings, {});
  record_.options = options_.values();
  if (out_) group.on_first_rank([&] { claim_run_file(); });
  for (const std::string& warning : warnings) warn(group, warning);

  work(group, *device);
  record_.completed = true;
  save(group);
}

void LaunchedCommand::claim_run_file() {
  if (!continues(*out_)) return require_new_file(*out_);
  require_writable_folder(folder_of(*out_));
  Run earlier = read_run(*out_);
  record_.generations.insert(record_.generations.begin(), earlier.generations.begin(), earlier.generations.end());
  record_.warnings = earlier.warnings;
  for (const std::string& mark : earlier.marks) {
    if (std::find(record_.marks.begin(), record_.marks.end(), mark) == record_.marks.end())
      record_.marks.push_back(mark);
  }
}

void LaunchedCommand::save(Group& group) {
  if (!out_) return;
  group.on_first_rank([&] {
    write_run(*out_, record_);
    saved_ = true;
  });
}

void LaunchedCommand::warn(Group& group, const std::string& warning) {
  if (group.rank() != 0) return;
  fmt::print(stderr, "gradgauge: warning: {}\n", warning);
  record_.warnings.push_back(warning);
}

}  // namespace gradgauge
