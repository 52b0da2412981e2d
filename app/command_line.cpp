#include "app/command_line.hpp"

#include <CLI/CLI.hpp>

#include "app/horovod_variables.hpp"
#include "app/provenance.hpp"

namespace gradgauge {
namespace {

using Texts = std::vector<std::string>;

void describe(const Command& command, CLI::App& parser) {
  parser.footer("Example:\n  " + command.example());
  parser.allow_extras();  // reported below, with a suggestion
  for (const Option& option : command.options().all()) {
    if (option.kind == Option::Kind::flag) {
      parser.add_flag("--" + option.name)->description(option.help);
      continue;
    }
    const std::string aliases = option.aliases.empty() ? "" : "," + option.aliases;
    CLI::Option* added = parser.add_option(option.is_positional() ? option.name : "--" + option.name + aliases);
    added->description(option.help)->type_name(option.placeholder)->default_str(option.get());
    if (option.is_positional()) added->required(option.get().empty());
    if (option.placeholder.starts_with('[')) added->expected(0, 1);
    if (option.kind == Option::Kind::list) {
      added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      if (option.is_positional()) added->expected(1, -1)->allow_extra_args();
    }
  }
}

void apply(const CLI::App& parser, const OptionTable& options) {
  for (const std::string& extra : parser.remaining()) {
    if (extra.starts_with("--") && extra.size() > 2) options.find(extra.substr(2, extra.find('=') - 2));
    if (extra != "--") throw bad_input("unexpected argument '{}'. See gradgauge {} --help", extra, parser.get_name());
  }
  for (const Option& option : options.all()) {
    const CLI::Option* given = parser.get_option(option.is_positional() ? option.name : "--" + option.name);
    if (given->count() > 0) options.set(option.name, given->results());
  }
}

}  // namespace

std::unique_ptr<Command> parse_command_line(const std::vector<std::string>& arguments, std::string& answer) {
  if (!arguments.empty() && !arguments[0].starts_with('-')) make_command(arguments[0]);
  CLI::App parser("Measures how data-parallel training scales on a cluster, and why it does not scale better.",
                  "gradgauge");
  parser.set_version_flag("--version", version_text);
  parser.require_subcommand(1);
  auto commands = make_commands();
  for (const auto& command : commands) describe(*command, *parser.add_subcommand(command->name(), command->summary()));
  try {
    parser.parse(Texts(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream out;
    parser.exit(request, out);
    answer = out.str();
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw bad_input("{}. See gradgauge --help", error.what());
  }
  const CLI::App& chosen = *parser.get_subcommands().front();
  auto command = make_command(chosen.get_name());
  for (const Option& option : command->options().all()) {
    if (!option.is_positional() && chosen.count("--" + option.name) == 0) apply_horovod_variable(*command, option.name);
  }
  apply(chosen, command->options());
  command->validate();
  return command;
}

}  // namespace gradgauge
