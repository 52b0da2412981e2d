#include "app/data_command.hpp"

#include <array>
#include <cstdio>

#include "data/fetch.hpp"
#include "data/mnist.hpp"

namespace gradgauge {
namespace {

constexpr std::array<std::string_view, 1> actions{"fetch"};
constexpr std::array<std::string_view, 1> fetchable{"mnist"};

class DataCommand final : public Command {
 public:
  DataCommand() : Command("data", "Download a data set and verify it", "gradgauge data fetch mnist") {
    options_.add("ACTION", action_, as_text("fetch"), "What to do");
    options_.add("NAME", data_set_, as_text("mnist"), "The data set");
    options_.add("out", out_, as_path("DIR"),
                 "Where to put it. By default gradgauge/mnist under $XDG_DATA_HOME or ~/.local/share, where training "
                 "finds it without --data");
    options_.add("mirror", request_.mirror, as_text("URL"), "The folder to download from (https, http or file)");
    options_.add("timeout", request_.timeout_seconds, as_integer(1, 86400),
                 "Seconds to wait for a connection, or for a stalled download");
  }

  void validate() const override {
    index_of_name(action_, actions, "action");
    index_of_name(data_set_, fetchable, "data set");
  }

  ExitCode run(const std::vector<std::string>& /*arguments*/) override {
    const std::optional<Path> folder = out_ ? out_ : mnist_fetch_folder();
    if (!folder) throw bad_input("neither XDG_DATA_HOME nor HOME is set. Give a folder with --out");
    request_.folder = *folder;
    request_.on_file = [](const Path& file, bool was_downloaded) {
      fmt::print("{}: {}, MD5 verified\n", file.filename().string(), was_downloaded ? "downloaded" : "already there");
      std::fflush(stdout);
    };
    fetch_mnist(request_);
    fmt::print("MNIST is in {}\n", folder->string());
    return ExitCode::done;
  }

 private:
  std::string action_;
  std::string data_set_;
  std::optional<Path> out_;
  FetchRequest request_{.mirror = std::string(mnist_mirror)};
};

}  // namespace

std::unique_ptr<Command> make_data_command() { return std::make_unique<DataCommand>(); }

}  // namespace gradgauge
