// `halyard new-driver NAME`: a copy of one of plugins/examples under another name.
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "command.hpp"
#include "console.hpp"
#include "formats/tensor/atomic_file.hpp"
#include "halyard/device_info.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

namespace fs = std::filesystem;

struct TemplateFile {
  std::string_view kind;
  std::string_view name;
  std::string_view text;
};

// They use this word only for the driver's name, and never as a C identifier, so any name is safe.
constexpr std::string_view template_name = "template";
constexpr TemplateFile template_files[] = {
#include "template_files.inc"
};

constexpr size_t max_name_length = 64;
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789-";
constexpr std::string_view first_characters = name_characters.substr(0, name_characters.find('0'));

Result<std::string> as_driver_name(std::string_view name) {
  if (name.size() > max_name_length) {
    return Status(Code::invalid_argument,
                  fmt::format("a driver's name can have {} characters, but this has {} bytes",
                              max_name_length, name.size()));
  }
  if (name.find_first_of(first_characters) != 0 ||
      name.find_first_not_of(name_characters) != std::string_view::npos) {
    return Status(Code::invalid_argument,
                  fmt::format("'{}' is not an identifier: start with a letter or '_', and go on "
                              "with letters, digits, '_' and '-', as in my-npu",
                              name));
  }
  return std::string(name);
}

Result<std::string> as_driver_kind(std::string_view kind) {
  if (std::ranges::count(template_files, kind, &TemplateFile::kind) == 0) {
    return invalid("{} is not library, riscv or kernels", quote(kind));
  }
  return std::string(kind);
}

Status check_unused(const std::string& name) {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(name, ignored))) {
    return {Code::failed_precondition,
            fmt::format("'{}' already exists here: move it, or choose another name", name)};
  }
  // The new driver would hide it, wherever both are found.
  for (const DriverInfo& other : find_drivers()) {
    if (other.name == name && other.path.extension() == ".so") {
      return {Code::failed_precondition,
              fmt::format("there is already a driver '{}', at {}: choose another name", name,
                          other.path.string())};
    }
  }
  return {};
}

std::string replaced(std::string_view text, std::string_view word, std::string_view replacement) {
  std::string result;
  for (size_t at = 0; (at = text.find(word)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + word.size());
  }
  return result.append(text);
}

Status write_files(const fs::path& folder, std::string_view name, std::string_view kind) {
  using formats::AtomicFile;
  for (const TemplateFile& source : template_files) {
    if (source.kind != kind) {
      continue;
    }
    const std::string text = replaced(source.text, template_name, name);
    HALYARD_ASSIGN(const auto file, AtomicFile::open(folder / source.name));
    HALYARD_TRY(file->write(std::as_bytes(std::span(text))));
    HALYARD_TRY(file->commit());
  }
  return {};
}

// A rename replaces an empty folder, so this first makes one, which fails if the name is taken.
Status move_into_place(const fs::path& draft, const std::string& name) {
  if (::mkdir(name.c_str(), 0777) != 0) {
    return detail::system_error();
  }
  if (std::rename(draft.c_str(), name.c_str()) != 0) {
    const Status failure = detail::system_error();
    ::rmdir(name.c_str());
    return failure;
  }
  return {};
}

// The folder appears whole, or not at all.
Status write_folder(const std::string& name, std::string_view kind) {
  std::string scratch = ".halyard-XXXXXX";
  if (!::mkdtemp(scratch.data())) {
    return detail::system_error();
  }
  // Inside it, since mkdtemp's own folder is private whatever the umask.
  const fs::path draft = fs::path(scratch) / name;
  Status status =
      ::mkdir(draft.c_str(), 0777) == 0 ? write_files(draft, name, kind) : detail::system_error();
  if (status.ok()) {
    status = move_into_place(draft, name);
  }
  std::error_code ignored;
  fs::remove_all(scratch, ignored);
  return status;
}

Status new_driver(const std::string& name, std::string_view kind) {
  HALYARD_TRY(check_unused(name));
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  HALYARD_TRY(write_folder(name, kind).with_context(fmt::format("writing the folder '{}'", name)));
  return print(fmt::format(
      "Wrote the driver {0} in the folder {0}. Build it and run the conformance suite:\n"
      "\n"
      "  cmake -S {0} -B {0}/build -DCMAKE_PREFIX_PATH={1}\n"
      "  cmake --build {0}/build\n"
      "  ctest --test-dir {0}/build --output-on-failure\n"
      "\n"
      "Then put your hardware's calls at the places marked HARDWARE in {0}/driver.c.\n"
      "To pack it for pip: pip wheel ./{0} -Ccmake.define.CMAKE_PREFIX_PATH={1}\n"
      "The guide is {2}\n",
      name, shell_word(prefix.native()), (prefix / HALYARD_DOC_FOLDER / "porting.md").string()));
}

}  // namespace

Command new_driver_command() {
  const auto name = std::make_shared<std::string>();
  const auto kind = std::make_shared<std::string>("kernels");
  return {
      "new-driver",
      "Start a driver in a new folder NAME",
      R"(The driver runs a model of a chip, and passes the conformance suite as it is. The kinds are:
  library  a fixed-function chip, which lists its operations
  riscv    a chip with a processor that LLVM knows, which runs the compiler's code
  kernels  a chip with a kernel format or an SDK of its own)",
      {{"name", "NAME", "The driver's name, such as my-npu", store(*name, as_driver_name),
        Flag::Use::positional},
       {"kind", "KIND", "library, riscv or kernels (the default)", store(*kind, as_driver_kind)}},
      [name, kind] { return Outcome(new_driver(*name, *kind)); }};
}

}  // namespace halyard::tools
