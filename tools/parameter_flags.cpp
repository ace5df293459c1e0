#include "parameter_flags.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "console.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

Result<ParameterMode> parse_parameter_mode(std::string_view text) {
  constexpr std::array<std::string_view, 4> names = {"file", "preload", "mmap", "update"};
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    return invalid("{} is not file, preload, mmap or update", quote(text));
  }
  return static_cast<ParameterMode>(found - names.begin());
}

// One line, which appears once a load proves large or slow, and is gone when it ends.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void show(uint64_t done, uint64_t total) {
    using namespace std::chrono_literals;
    constexpr uint64_t large = 256 << 20;
    const auto now = std::chrono::steady_clock::now();
    if (!std::exchange(loading_, done < total)) {
      earlier_ = done;
      next_draw_ = total - done >= large ? now : now + 500ms;
    }
    if (!loading_) {
      erase();
    } else if (now >= next_draw_) {
      std::fputs(fmt::format("\r\33[Kloading parameters: {} of {}", format_size(done - earlier_),
                             format_size(total - earlier_))
                     .c_str(),
                 stderr);
      visible_ = true;
      next_draw_ = now + 100ms;
    }
  }

 private:
  void erase() {
    if (std::exchange(visible_, false)) {
      std::fputs("\r\33[K", stderr);
    }
  }

  bool loading_ = false;
  bool visible_ = false;
  uint64_t earlier_ = 0;  // the bytes of the loads before this one
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace

Result<ParameterFile> parse_parameter_file(std::string_view text) {
  // After a slash, an equals sign is part of a path, as in runs/lr=0.1/model.gguf.
  const size_t mark = text.find_first_of("=/");
  const bool scoped = mark != std::string_view::npos && text[mark] == '=';
  ParameterFile file{std::string(text.substr(0, scoped ? mark : 0)),
                     text.substr(scoped ? mark + 1 : 0)};
  if (file.path.empty()) {
    return invalid("{} names no file", quote(text));
  }
  return file;
}

Flag parameters_flag(ParameterFlags& options) {
  return {"parameters", "[SCOPE=]FILE",
          "Weights: an .irpa, .safetensors or .gguf file, or the .json index of shards",
          append(options.files, parse_parameter_file), Flag::Use::repeated};
}

Flag unchecked_parameters_flag(ParameterFlags& options) {
  const auto parse = [](std::string_view text) -> Result<ParameterFile> {
    HALYARD_ASSIGN(ParameterFile file, parse_parameter_file(text));
    file.unchecked = true;
    return file;
  };
  return {"unchecked_parameters", "[SCOPE=]FILE",
          "The same, for a program that reads only the start of one", append(options.files, parse),
          Flag::Use::repeated};
}

Flag parameter_mode_flag(ParameterFlags& options) {
  return {"parameter_mode", "MODE",
          "file (the default), preload, mmap, or update to let the program write to the files",
          store(options.mode, parse_parameter_mode)};
}

Status open_parameters(const ParameterFlags& flags, ProgramOptions& options) {
  if (::isatty(STDERR_FILENO) != 0) {
    options.progress_sink = [line = std::make_shared<ProgressLine>()](uint64_t done,
                                                                      uint64_t total) {
      line->show(done, total);
      return Status();
    };
  }
  for (const ParameterFile& file : flags.files) {
    HALYARD_ASSIGN(Parameters opened,
                   Parameters::open(file.path, flags.mode, options.progress_sink));
    if (file.unchecked) {
      HALYARD_ASSIGN(opened, opened.unchecked());
    }
    options.parameters.push_back({file.scope, std::move(opened)});
  }
  return {};
}

}  // namespace halyard::tools
