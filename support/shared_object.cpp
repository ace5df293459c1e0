#include "support/shared_object.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "support/elf_image.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace halyard::detail {
namespace {

// A library that was opened by its path, and so is never unloaded.
struct ResidentLibrary {
  bool is_of(const struct stat& other) const {
    return file.st_dev == other.st_dev && file.st_ino == other.st_ino &&
           file.st_size == other.st_size && file.st_mtim.tv_sec == other.st_mtim.tv_sec &&
           file.st_mtim.tv_nsec == other.st_mtim.tv_nsec;
  }

  std::filesystem::path path;
  struct stat file{};
  void* handle = nullptr;
  Descriptor image;  // kept open only for a debugger
  const ResidentLibrary* earlier = nullptr;
};

// The list is lock-free, because a library's constructors may open another library.
std::atomic<const ResidentLibrary*> newest_resident = nullptr;

// Maps a library's file, so that only the pages that are inspected are read.
class MappedLibrary {
 public:
  MappedLibrary() = default;
  MappedLibrary(const MappedLibrary&) = delete;
  MappedLibrary& operator=(const MappedLibrary&) = delete;
  ~MappedLibrary() {
    if (!bytes_.empty()) {
      munmap(bytes_.data(), bytes_.size());
    }
  }

  Status open(const std::filesystem::path& path, struct stat& facts) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file || fstat(file.get(), &facts) != 0) {
      return system_error();
    }
    if (!S_ISREG(facts.st_mode)) {
      return system_error(S_ISDIR(facts.st_mode) ? EISDIR : ENOTSUP);
    }
    if (const size_t length = facts.st_size; length > 0) {
      void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file.get(), 0);
      if (pages == MAP_FAILED) {
        return system_error();
      }
      bytes_ = {static_cast<std::byte*>(pages), length};
    }
    return {};
  }

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// Returns a spelling of the path that is unique to this file. If the loader has seen a name before,
// it returns the library that it loaded then, even if the name now leads to another file. So the
// inode number is encoded in the path, as "./" and "/" steps that change nothing. No other file
// gets that number while this file is loaded.
std::string unique_name(const std::filesystem::path& path, ino_t inode) {
  std::string name = path.parent_path().native() + "/";
  for (; inode != 0; inode /= 2) {
    name += inode % 2 == 1 ? "./" : "/";
  }
  return name + path.filename().native();
}

Result<void*> load_library(const std::string& name, int flags) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
    return handle;
  }
  std::string_view reason = dlerror();
  for (const int shortage : {EMFILE, ENFILE, ENOMEM}) {
    if (reason.ends_with(std::strerror(shortage))) {
      return system_error(shortage).with_context("the shared object does not load");
    }
  }
  if (reason.starts_with(name + ": ")) {
    reason.remove_prefix(name.size() + 2);
  }
  return error(Code::invalid_argument, "the shared object does not load: {}", reason);
}

bool has_debugger() {
  const Result<std::string> status = read_file("/proc/self/status", 4096);
  return status.ok() && status->find("TracerPid:\t") != std::string::npos &&
         status->find("TracerPid:\t0") == std::string::npos;
}

// Loads a library from a file in memory. The library's mappings keep that file alive, so the
// descriptor is stored in `kept` only for a debugger, which opens the file again by name.
Result<void*> load_image(std::span<const std::byte> image, int flags, Descriptor& kept) {
  const bool is_debugged = has_debugger();
  Descriptor file(memfd_create("halyard-kernels", MFD_CLOEXEC));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) {
    return system_error().with_context("making a file in memory");
  }
  while (!image.empty()) {
    const ssize_t written = write(file.get(), image.data(), image.size());
    if (written < 0) {
      return system_error().with_context("writing a file in memory");
    }
    image = image.subspan(written);
  }
  // The path uses the process id, because a debugger that opened /proc/self would get one of its
  // own descriptors.
  std::error_code problem;
  const std::filesystem::path descriptors = std::filesystem::canonical("/proc/self/fd", problem);
  if (problem) {
    return error(Code::unavailable, "loading kernels needs /proc: {}", problem.message());
  }
  Result<void*> handle =
      load_library(unique_name(descriptors / std::to_string(file.get()), facts.st_ino), flags);
  if (handle.ok() && is_debugged) {
    kept = std::move(file);
  }
  return handle;
}

Result<void*> load_resident(const std::filesystem::path& path) {
  auto library = std::make_unique<ResidentLibrary>();
  std::error_code problem;
  library->path = std::filesystem::absolute(path, problem);
  MappedLibrary mapped;
  HALYARD_TRY(mapped.open(path, library->file));
  bool replaces_another = false;
  for (const ResidentLibrary* known = newest_resident; known; known = known->earlier) {
    if (known->is_of(library->file)) {
      return known->handle;
    }
    replaces_another = replaces_another || known->path == library->path;
  }
  HALYARD_TRY(check_elf(mapped.bytes()));

  const std::string name =
      replaces_another ? unique_name(library->path, library->file.st_ino) : library->path.native();
  if (defines_unique_symbols(mapped.bytes())) {
    // If the application has loaded the file itself, it expects to share the library's variables.
    library->handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (!library->handle) {
      const auto copy = without_unique_symbols(mapped.bytes(), library->path.parent_path());
      HALYARD_ASSIGN(library->handle, load_image(copy, RTLD_NODELETE, library->image));
    }
  } else {
    HALYARD_ASSIGN(library->handle, load_library(name, RTLD_NODELETE));
  }
  ResidentLibrary* kept = library.release();
  kept->earlier = newest_resident;
  while (!newest_resident.compare_exchange_weak(kept->earlier, kept)) {
  }
  return kept->handle;
}

}  // namespace

Result<std::unique_ptr<SharedObject>> SharedObject::open(const std::filesystem::path& path) {
  auto object = std::make_unique<SharedObject>();
  HALYARD_ASSIGN(object->handle_, load_resident(path));
  return object;
}

Result<std::unique_ptr<SharedObject>> SharedObject::open(std::span<const std::byte> image) {
  HALYARD_TRY(check_elf(image));
  auto object = std::make_unique<SharedObject>();
  HALYARD_ASSIGN(object->handle_,
                 defines_unique_symbols(image)
                     ? load_image(without_unique_symbols(image, {}), 0, object->image_)
                     : load_image(image, 0, object->image_));
  object->unloads_ = true;
  return object;
}

void* SharedObject::symbol(const char* name) const { return dlsym(handle_, name); }

SharedObject::~SharedObject() {
  if (unloads_) {
    dlclose(handle_);
  }
}

}  // namespace halyard::detail
