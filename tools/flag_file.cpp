#include "flag_file.hpp"

#include <algorithm>

#include "formats/tensor/input_file.hpp"
#include "halyard/channel.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view flag_name = "--flagfile";
constexpr size_t max_files = 64;
constexpr size_t max_size = size_t{64} << 20;

Result<std::string> read_text(const std::filesystem::path& path) {
  HALYARD_ASSIGN(formats::InputFile file, formats::InputFile::open(path));
  std::string_view text;
  for (size_t wanted = 0; text.size() == wanted;) {
    if (wanted >= max_size) {
      return invalid("it is past the limit of 64 MiB, so put large values in .npy files");
    }
    wanted = std::max<size_t>(2 * wanted, 4096);
    HALYARD_ASSIGN(text, file.peek(wanted));
    if (text.find('\0') != std::string_view::npos) {
      return invalid("it is UTF-16 or is not text, so save it as UTF-8");
    }
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string lines(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  if (lines.find('\n') == std::string::npos) {
    std::ranges::replace(lines, '\r', '\n');
  }
  return lines;
}

// What a shell would take apart, but here would pass for part of the value.
const char* find_shell_syntax(std::string_view value) {
  if (value.starts_with('"')) {
    return value.ends_with('"') ? nullptr : "has something after its closing quote, or lacks one";
  }
  if (value.starts_with('\'')) {
    return "has single quotes, so use double ones or none";
  }
  for (const char* start : {" --", "\t--", " #", "\t#", " //", "\t//"}) {
    if (value.find(start) != std::string_view::npos) {
      return "seems to go on with a flag or a comment, which needs a line of its own; if that is "
             "part of the value, put the value in double quotes";
    }
  }
  return nullptr;
}

class Expansion {
 public:
  // NOLINTNEXTLINE(misc-no-recursion): max_files bounds it
  Status add(std::string_view word) {
    if (!word.starts_with(flag_name) || !word.substr(flag_name.size()).starts_with('=')) {
      arguments.words.emplace_back(word);
      return {};
    }
    const std::string path(word.substr(flag_name.size() + 1));
    if (++files_ > max_files) {
      return invalid("there are more than {} flag files; does {} include itself?", max_files, path);
    }
    const Status added = add_file(path);
    return files_ > max_files ? added : added.with_context("the flag file " + path);
  }

  Arguments arguments;

 private:
  // NOLINTNEXTLINE(misc-no-recursion): as above
  Status add_file(const std::string& path) {
    HALYARD_ASSIGN(const std::string text,
                   read_text(arguments.flag_files.emplace_back(expand_rank(path))));
    size_t number = 0;
    for (const std::string_view line : split(text, '\n')) {
      ++number;
      if (line.empty() || line.starts_with('#') || line.starts_with("//")) {
        continue;
      }
      if (!line.starts_with("--")) {
        return invalid("line {} is {}, which is not a flag", number, quote(line));
      }
      const size_t equals = line.find('=');
      if (const char* mistake = find_shell_syntax(trim(line.substr(equals + 1)))) {
        return invalid("line {} {}", number, mistake);
      }
      HALYARD_TRY(add(equals == std::string_view::npos
                          ? std::string(line)
                          : fmt::format("{}={}", trim(line.substr(0, equals)),
                                        unquote(line.substr(equals + 1)))));
    }
    return {};
  }

  size_t files_ = 0;
};

}  // namespace

Result<Arguments> expand_flag_files(std::span<char* const> arguments) {
  Expansion expansion;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string word = arguments[i];
    if (word == flag_name && i + 1 < arguments.size()) {
      word.append("=").append(arguments[++i]);
    }
    HALYARD_TRY(expansion.add(word));
  }
  return std::move(expansion.arguments);
}

}  // namespace halyard::tools
