// Brings a module's bytes into memory that stays put, since its constants are used where they lie.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "program/state.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace halyard {
namespace {

// Private and writable even over a file, so that a damaged program which writes to its constants
// harms only itself.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (!bytes_.empty()) {
      ::munmap(bytes_.data(), bytes_.size());
    }
  }

  std::span<std::byte> bytes() const { return bytes_; }

  Status map(int fd, size_t size) {
    const int flags = MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : MAP_NORESERVE);
    return adopt(::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0), size);
  }

  Status grow(size_t size) {
    HALYARD_TRY(bytes_.empty()
                    ? map(-1, size)
                    : adopt(::mremap(bytes_.data(), bytes_.size(), size, MREMAP_MAYMOVE), size));
    // Reading then takes few faults, and kernels that stride through weights miss the TLB less.
    ::madvise(bytes_.data(), size, MADV_HUGEPAGE);
    return {};
  }

 private:
  Status adopt(void* address, size_t size) {
    if (address == MAP_FAILED) {
      return detail::system_error();
    }
    bytes_ = {static_cast<std::byte*>(address), size};
    return {};
  }

  std::span<std::byte> bytes_;
};

// A stream has no size, and may have no end.
constexpr size_t max_stream_size = size_t{4} << 30;

// A zip archive, or a FlatBuffer after its size and the place of its root.
bool starts_as_a_module(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.starts_with("PK\3\4") || text.substr(8, 4) == "IREE";
}

// Gives the count of bytes. It stops early at what is no module, for the loader to refuse.
Result<size_t> read_all(int fd, size_t expected, Pages& pages) {
  constexpr size_t first_block = size_t{64} << 10;
  HALYARD_TRY(pages.grow(first_block));
  for (size_t size = 0;;) {
    if (size == pages.bytes().size()) {
      if (!starts_as_a_module(pages.bytes())) {
        return size;
      }
      if (size >= max_stream_size) {
        return invalid("a stream may have 4 GiB at most, so save the module as a file");
      }
      HALYARD_TRY(pages.grow(size <= expected ? expected + first_block : 2 * size));
    }
    const std::span<std::byte> room = pages.bytes().subspan(size);
    const ssize_t got = TEMP_FAILURE_RETRY(::read(fd, room.data(), room.size()));
    if (got <= 0) {
      return got < 0 ? Result<size_t>(detail::system_error()) : size;
    }
    size += got;
  }
}

Result<vm::ModulePtr> load_file(int fd, ModuleMode mode) {
  struct stat facts{};
  if (::fstat(fd, &facts) != 0) {
    return detail::system_error();
  }
  size_t size = S_ISREG(facts.st_mode) ? facts.st_size : 0;
  const auto pages = std::make_shared<Pages>();
  if (mode == ModuleMode::mmap && size > 0 && ::lseek(fd, 0, SEEK_CUR) == 0) {
    HALYARD_TRY(pages->map(fd, size));
  } else {
    HALYARD_ASSIGN(size, read_all(fd, size, *pages));
  }
  return vm::load_module(pages->bytes().first(size), pages);
}

Result<Module> make_module(std::string name, const std::function<Result<vm::ModulePtr>()>& load) {
  const Result<vm::ModulePtr> loaded = detail::guarded("the loader", load);
  HALYARD_TRY(loaded.status().with_context("loading " + name));
  return detail::RuntimeAccess::wrap<Module>(
      std::make_shared<const detail::ModuleState>(detail::ModuleState{*loaded, std::move(name)}));
}

}  // namespace

Result<Module> Module::from_descriptor(int descriptor, ModuleMode mode, std::string_view name) try {
  return make_module(std::string(name), [&] { return load_file(descriptor, mode); });
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Module> Module::open(const std::filesystem::path& path, ModuleMode mode) try {
  return make_module(path.string(), [&]() -> Result<vm::ModulePtr> {
    const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file ? load_file(file.get(), mode) : detail::system_error();
  });
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

Result<Module> Module::from_bytes(std::span<const std::byte> bytes) try {
  return make_module("a module from memory", [&] { return vm::load_module(bytes, nullptr); });
} catch (const std::bad_alloc&) {
  return Status::out_of_host_memory();
}

}  // namespace halyard
