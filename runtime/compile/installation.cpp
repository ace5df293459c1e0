#include "compile/installation.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <sys/auxv.h>

#include <algorithm>

#include "support/text.hpp"

namespace halyard::compile {
namespace {

// The library's own path may be relative to a working folder that changes later. This keeps only
// that folder, and only then, so that a process which compiles nothing makes no system call for it.
const char* first_working_folder = nullptr;

const char* library_path() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&library_path), &self);
  return self.dli_fname != nullptr ? self.dli_fname : "";
}

[[gnu::constructor]] void keep_first_working_folder() {
  if (library_path()[0] != '/') {
    first_working_folder = ::get_current_dir_name();
  }
}

bool is_program(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && ::access(path.c_str(), X_OK) == 0;
}

// A relative entry of PATH is passed over, so that no file of the working folder is started.
fs::path search_path(const fs::path& name) {
  const char* const folders = ::secure_getenv("PATH");
  for (const std::string& folder : split_nonempty(folders ? folders : "/usr/bin:/bin", ':')) {
    if (folder.starts_with('/') && is_program(folder / name)) {
      return folder / name;
    }
  }
  return {};
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

std::vector<std::string> own_variables() {
  std::vector<std::string> variables;
  for (char** each = environ; each != nullptr && *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (constexpr std::string_view name = "PYTHONPATH="; variable.starts_with(name)) {
      // An empty entry, as "PYTHONPATH=$PYTHONPATH:x" leaves, would mean the working folder.
      std::vector<std::string> folders = split_nonempty(variable.substr(name.size()), ':');
      std::ranges::for_each(folders, [](std::string& folder) { folder = fs::absolute(folder); });
      variables.push_back(fmt::format("{}{}", name, fmt::join(folders, ":")));
    } else {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

}  // namespace

fs::path step_folder() {
  const fs::path start = first_working_folder != nullptr ? first_working_folder : "/";
  return fs::weakly_canonical(start / library_path()).parent_path() / "halyard";
}

Result<fs::path> find_python(const fs::path& default_python) {
  // Whoever starts such a process chooses its variables, and Python would obey them.
  if (::getauxval(AT_SECURE) != 0) {
    return Status(
        Code::unavailable,
        "a privileged process does not start Python; give it a file from `halyard compile`");
  }
  if (const char* const chosen = ::secure_getenv("HALYARD_PYTHON"); chosen && *chosen != '\0') {
    const fs::path path(chosen);
    const fs::path found = path.has_parent_path() ? fs::absolute(path) : search_path(path);
    if (!is_program(found)) {
      return Status(Code::unavailable,
                    fmt::format("HALYARD_PYTHON is {}, but there is no such program", chosen));
    }
    return found;
  }
  if (is_program(default_python)) {
    return fs::absolute(default_python);
  }
  std::error_code error;
  if (fs::path of_build = fs::read_symlink(step_folder() / "interpreter", error);
      is_program(of_build)) {
    return of_build;
  }
  if (fs::path found = search_path("python3"); !found.empty()) {
    return found;
  }
  return Status(Code::unavailable,
                "compiling a model needs Python 3.11 or later, and PATH has no python3; install "
                "it, or set HALYARD_PYTHON");
}

std::string describe_python(const fs::path& python) {
  std::vector<std::string> facts = own_variables();
  std::erase_if(facts, [](std::string_view variable) {
    return !starts_with_any(variable, {"PYTHONPATH=", "PYTHONHOME=", "PYTHONUSERBASE=",
                                       "PYTHONNOUSERSITE=", "PYENV_VERSION=", "IREE_"});
  });
  std::ranges::sort(facts);
  // The names python and python3 of one environment are the same interpreter.
  facts.push_back(fs::weakly_canonical(python.parent_path()));
  facts.push_back(fs::weakly_canonical(python));
  return fmt::to_string(fmt::join(facts, "\n"));
}

std::vector<std::string> step_environment(const fs::path& folder) {
  std::vector<std::string> variables = own_variables();
  // The check's runs would otherwise write over the user's trace or capture.
  std::erase_if(variables, [](std::string_view variable) {
    return starts_with_any(variable, {"HALYARD_LAYERS=", "PYTHONINSPECT=", "TMPDIR="});
  });
  variables.push_back("TMPDIR=" + folder.string());
  return variables;
}

}  // namespace halyard::compile
