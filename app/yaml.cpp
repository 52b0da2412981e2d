#include "app/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

namespace gradgauge {
namespace {

std::string dashed(std::string_view key) {
  std::string text(key);
  std::replace(text.begin(), text.end(), '_', '-');
  return text;
}

}  // namespace

bool same_key(std::string_view first, std::string_view second) {
  return first.size() == second.size() && dashed(first) == dashed(second);
}

struct YamlNode::Data {
  Kind kind = Kind::empty;
  std::shared_ptr<const Path> file;
  int line = 1;
  std::string text;
  std::vector<YamlNode> items;
  std::vector<YamlEntry> entries;
  // With aliases expanded:
  std::size_t values = 1;
  std::size_t bytes = 0;
  std::size_t depth = 0;
};

// Builds the tree from the parser's events. An alias shares its anchor's node, so that nothing is ever expanded.
class YamlBuilder : public YAML::EventHandler {
 public:
  explicit YamlBuilder(const Path& file) : file_(std::make_shared<Path>(file)), root_(make(Kind::empty, {})) {}

  const YamlNode& root() const { return root_; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto data = make(Kind::empty, mark);
    // The parser marks a missing value at whatever follows it, often lines below its key.
    if (!open_.empty() && open_.back().awaits_value()) data->line = open_.back().data->items.back().data_->line;
    add(YamlNode(data), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor, const std::string& text) override {
    const auto data = make(Kind::text, mark);
    if (text.find('\0') != std::string::npos) throw YamlNode(data).error("this is not text: it holds a NUL byte");
    data->text = text;
    data->bytes = text.size();
    add(YamlNode(data), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YamlNode(make(Kind::empty, mark)).error("an alias is inside its own anchor");
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  using Kind = YamlNode::Kind;
  using Data = YamlNode::Data;

  struct Open {
    std::shared_ptr<Data> data;  // a map collects keys and values in turn, as items
    YAML::anchor_t anchor;
    bool awaits_value() const { return data->kind == Kind::map && data->items.size() % 2 == 1; }
  };

  std::shared_ptr<Data> make(Kind kind, const YAML::Mark& mark) const {
    return std::make_shared<Data>(Data{.kind = kind, .file = file_, .line = mark.line + 1});
  }

  static void require_depth(std::size_t depth, const YamlNode& node) {
    if (depth > max_yaml_depth) throw node.error(fmt::format("nesting is over the limit of {}", max_yaml_depth));
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({make(kind, mark), anchor});
    open_.back().data->depth = 1;
    require_depth(open_.size(), YamlNode(open_.back().data));
  }

  void close() {
    const Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.data->kind == Kind::map) closed.data->entries = pair_up(std::exchange(closed.data->items, {}));
    add(YamlNode(closed.data), closed.anchor);
  }

  void add(const YamlNode& node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_.insert_or_assign(anchor, node);
    if (open_.empty()) {
      if (node.kind() == Kind::empty) return;
      if (root_.kind() != Kind::empty) throw node.error("a second document starts here, and a file holds only one");
      root_ = node;
      return;
    }
    Data& parent = *open_.back().data;
    parent.items.push_back(node);
    parent.values += node.data_->values;
    parent.bytes += node.data_->bytes;
    parent.depth = std::max(parent.depth, node.data_->depth + 1);
    require_depth(parent.depth, node);
    if (parent.values > max_yaml_values || parent.bytes > max_yaml_bytes) {
      throw node.error(fmt::format("with its aliases expanded, the file is over the limit of {} values or {}",
                                   max_yaml_values, exact_bytes(max_yaml_bytes)));
    }
  }

  // A map's own keys win over merged ones, and an earlier merged map over a later one.
  static std::vector<YamlEntry> pair_up(const std::vector<YamlNode>& items) {
    std::map<std::string, int> lines;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      const YamlNode& key = items[i];
      if (key.kind() != Kind::text) throw key.error("a key must be a word");
      const auto [first, is_new] = lines.emplace(dashed(key.text()), key.data_->line);
      if (!is_new) throw key.error(fmt::format("the key '{}' is repeated from line {}", key.text(), first->second));
    }
    std::vector<YamlEntry> entries;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      if (items[i].text() != "<<") {
        entries.push_back({items[i], items[i + 1]});
        continue;
      }
      for (const YamlNode& merged : items[i + 1].items()) {
        for (const YamlEntry& entry : merged.entries()) {
          if (lines.emplace(dashed(entry.key.text()), 0).second) entries.push_back(entry);
        }
      }
    }
    return entries;
  }

  std::shared_ptr<const Path> file_;
  YamlNode root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
};

namespace {

std::string read_within_limit(const Path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (in.read(block.data(), block.size()).gcount() > 0) {
    contents.append(block.data(), static_cast<std::size_t>(in.gcount()));
    if (contents.size() > max_yaml_bytes) {
      throw bad_input("{} is over the limit of {} for a YAML file", file.string(), exact_bytes(max_yaml_bytes));
    }
  }
  if (!in.eof()) throw bad_input("cannot read {}: {}", file.string(), std::strerror(errno));
  return contents;
}

// yaml-cpp holds all of an open bracket's tokens in memory before it reports the first, so the builder's own check
// would come gigabytes late. The margin is for brackets in comments and quotes.
void refuse_runaway_brackets(const Path& file, std::string_view contents) {
  std::size_t unclosed = 0;
  for (const char letter : contents) {
    if ((letter == ']' || letter == '}') && unclosed > 0) --unclosed;
    if ((letter == '[' || letter == '{') && ++unclosed > 1000 * max_yaml_depth) {
      throw bad_input("{}: nesting is over the limit of {}", file.string(), max_yaml_depth);
    }
  }
}

// Text copied from a web page has them. To YAML they are letters, so the error would be far from its cause.
void refuse_no_break_spaces(const Path& file, const std::string& contents) {
  std::istringstream lines(contents);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::size_t at = line.find("\u00A0");
    if (at < line.find_first_of("#'\"") && (at == 0 || std::strchr(" :-,", line[at - 1]) != nullptr)) {
      throw bad_input("{}:{}: replace the no-break space in this line with a plain one", file.string(), number);
    }
  }
}

// yaml-cpp takes no lone CR for a line break. It also accepts an unclosed quote unless the file's last line has text.
void mend_line_ends(std::string& contents) {
  for (std::size_t at = contents.find('\r'); at != std::string::npos; at = contents.find('\r', at + 1)) {
    if (contents[at + 1] != '\n') contents[at] = '\n';
  }
  contents += "\n#";
}

std::string describe(const YamlNode& node) {
  constexpr std::array<const char*, 4> kinds{"nothing", "", "a list", "keys with values"};
  if (node.kind() == YamlNode::Kind::text) return fmt::format("'{:.60}'", node.text());
  return kinds.at(static_cast<std::size_t>(node.kind()));
}

}  // namespace

YamlNode read_yaml(const Path& file) {
  std::string contents = read_within_limit(file);
  refuse_runaway_brackets(file, contents);
  if (contents.find('\0') == std::string::npos) {  // UTF-16 goes to yaml-cpp as it is
    mend_line_ends(contents);
    refuse_no_break_spaces(file, contents);
  }
  std::istringstream stream(contents);
  YamlBuilder builder(file);
  try {
    YAML::Parser parser(stream);
    // Empty documents do no harm, but on a stray comma the parser yields them for ever.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8) throw bad_input("{}: not valid YAML: a stray comma, or many documents", file.string());
    }
  } catch (const YAML::Exception& failure) {
    if (failure.msg == YAML::ErrorMsg::EOF_IN_SCALAR) throw bad_input("{}: a quote is never closed", file.string());
    if (contents.starts_with("```") || contents.find("\n```") != std::string::npos) {
      throw bad_input("{}: not valid YAML: remove the ``` lines, which are Markdown", file.string());
    }
    const bool has_tabs = contents.find("\n\t") != std::string::npos;
    throw bad_input("{}:{}: not valid YAML: {}{}", file.string(), failure.mark.line + 1, failure.msg,
                    has_tabs ? ". Indent with spaces, not tabs" : "");
  }
  return builder.root();
}

YamlNode read_settings(const Path& file) {
  YamlNode root = read_yaml(file);
  if (root.kind() == YamlNode::Kind::empty) throw root.error("the file has no settings");
  return root;
}

YamlNode::Kind YamlNode::kind() const { return data_->kind; }

const Path& YamlNode::file() const { return *data_->file; }

std::string YamlNode::where() const { return fmt::format("{}:{}", file().string(), data_->line); }

Error YamlNode::error(std::string_view message) const { return bad_input("{}: {}", where(), message); }

const std::string& YamlNode::text() const {
  if (kind() != Kind::text) throw error("expected one value, but found " + describe(*this));
  return data_->text;
}

std::vector<YamlNode> YamlNode::items() const {
  return kind() == Kind::list || kind() == Kind::empty ? data_->items : std::vector{*this};
}

const std::vector<YamlEntry>& YamlNode::entries() const {
  if (kind() == Kind::text || kind() == Kind::list) throw error("expected 'key: value', but found " + describe(*this));
  return data_->entries;
}

std::optional<YamlNode> YamlNode::find(std::string_view key) const {
  for (const YamlEntry& entry : entries()) {
    if (same_key(entry.key.text(), key)) return entry.value;
  }
  return std::nullopt;
}

YamlNode YamlNode::at(std::string_view key) const {
  if (const auto value = find(key)) return *value;
  throw error(fmt::format("the key '{}' is missing", key));
}

void YamlNode::allow_only(const std::vector<std::string_view>& keys) const {
  for (const YamlEntry& entry : entries()) {
    const auto is_entry = [&](std::string_view key) { return same_key(key, entry.key.text()); };
    if (std::any_of(keys.begin(), keys.end(), is_entry)) continue;
    entry.key.parse([&](std::string_view key) { return index_of_name(key, keys, "key"); });
  }
}

}  // namespace gradgauge
