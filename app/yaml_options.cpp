#include <cstdlib>

#include "app/yaml.hpp"

namespace gradgauge {
namespace {

bool names_yaml_file(const std::string& text) { return text.ends_with(".yaml") || text.ends_with(".yml"); }

// "vgg16, mine.yaml" is two items, of which the second is a path.
void append_list_items(const YamlNode& node, std::vector<std::string>& texts) {
  std::vector<std::string> items;
  OptionTable splitter;
  splitter.add("item", items, as_text(""), "");
  node.parse([&](const std::string& text) { splitter.set("item", {text}); });
  for (std::string& item : items) {
    if (names_yaml_file(item)) item = path_written_in(node.file(), item).string();
    if (item.find(',') != std::string::npos) throw node.error("a path in a list cannot hold a comma: " + item);
    texts.push_back(std::move(item));
  }
}

}  // namespace

Path path_written_in(const Path& file, const std::string& written) {
  const char* home = std::getenv("HOME");
  if (home != nullptr && (written == "~" || written.starts_with("~/"))) return home + written.substr(1);
  return std::filesystem::absolute(file).parent_path() / written;
}

std::vector<std::string> apply_option(const YamlEntry& entry, const OptionTable& options) {
  const Option& option = *entry.key.parse([&](std::string_view name) { return &options.find(name); });
  const bool is_path = option.placeholder.starts_with("DIR") || option.placeholder.starts_with("FILE");
  std::vector<std::string> texts;
  for (const YamlNode& item : entry.value.items()) {
    if (option.kind == Option::Kind::list) {
      append_list_items(item, texts);
    } else {
      const bool names_file = is_path ? !item.text().empty() : item.text().ends_with(".h5");
      texts.push_back(names_file ? path_written_in(item.file(), item.text()).string() : item.text());
    }
  }
  entry.key.blame([&] { options.set(option.name, texts); });
  return texts;
}

void apply_options(const YamlNode& map, const OptionTable& options) {
  for (const YamlEntry& entry : map.entries()) apply_option(entry, options);
}

}  // namespace gradgauge
