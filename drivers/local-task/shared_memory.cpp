#include "shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstring>

#include "host.hpp"

namespace halyard::local_task {
namespace {

hy_status check_type(const char* type) {
  return std::strcmp(type, SharedMemory::types[0]) == 0
             ? HY_OK
             : host->error(HY_UNSUPPORTED, "the CPU shares memory as 'memfd', not as '%s'", type);
}

// From errno. `action` completes "could not ...".
hy_status refusal(const char* action) {
  const uint32_t other = errno == EMFILE || errno == ENFILE ? HY_IO_ERROR : HY_INVALID_ARGUMENT;
  return host->error(errno == ENOMEM ? uint32_t{HY_OUT_OF_MEMORY} : other, "could not %s: %s",
                     action, std::strerror(errno));
}

hy_status map(int fd, uint64_t length, hy_memory* memory) {
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (pages == MAP_FAILED) {
    return refusal("map the descriptor for reading and writing");
  }
  *memory = {pages, pages};
  return HY_OK;
}

}  // namespace

hy_status SharedMemory::allocate(const char* type, uint64_t length, hy_memory* memory) {
  if (hy_status status = check_type(type)) {
    return status;
  }
  // The kernel would grant any size, and kill the process once it touched too much.
  if (const uint64_t most = host->host_memory(); length > most) {
    return host->error(HY_OUT_OF_MEMORY,
                       "out of memory: %" PRIu64 " bytes are more than the host's %" PRIu64, length,
                       most);
  }
  const int fd = memfd_create("halyard", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) {
    return refusal("create a memfd");
  }
  // Sealed, because touching pages that another process has cut off raises SIGBUS.
  const bool sized = ftruncate(fd, static_cast<off_t>(length)) == 0 &&
                     fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
  if (hy_status status = sized ? map(fd, length, memory) : refusal("size a memfd")) {
    close(fd);
    return status;
  }
  try {
    const std::lock_guard lock(mutex_);
    descriptors_[memory->handle] = fd;
  } catch (const std::bad_alloc&) {
    close(fd);
    munmap(memory->host, length);
    return no_host_memory();
  }
  return HY_OK;
}

hy_status SharedMemory::import(const char* type, uint64_t handle, uint64_t length,
                               hy_memory* memory) {
  if (hy_status status = check_type(type)) {
    return status;
  }
  const int fd = static_cast<int>(handle);
  struct stat file{};
  if (handle > INT_MAX || fstat(fd, &file) != 0) {
    return host->error(HY_INVALID_ARGUMENT, "%" PRIu64 " is not an open descriptor", handle);
  }
  if (const auto size = static_cast<uint64_t>(file.st_size); size < length) {
    return host->error(HY_OUT_OF_RANGE, "descriptor %d holds %" PRIu64 " bytes, not %" PRIu64, fd,
                       size, length);
  }
  return map(fd, length, memory);
}

void SharedMemory::release(hy_memory memory, uint64_t length) {
  // Before the address can be given out again.
  if (const std::lock_guard lock(mutex_); const auto entry = descriptors_.extract(memory.handle)) {
    close(entry.mapped());
  }
  munmap(memory.host, length);
}

hy_status SharedMemory::export_descriptor(const char* type, hy_span span, uint64_t* handle,
                                          uint64_t* offset) {
  if (hy_status status = check_type(type)) {
    return status;
  }
  const std::lock_guard lock(mutex_);
  const auto found = descriptors_.find(span.memory);
  if (found == descriptors_.end()) {
    return host->error(HY_FAILED_PRECONDITION,
                       "the buffer has no 'memfd'; make it with allocate_shared");
  }
  const int fd = fcntl(found->second, F_DUPFD_CLOEXEC, 0);
  if (fd < 0) {
    return refusal("duplicate a memfd");
  }
  *handle = static_cast<uint64_t>(fd);
  *offset = span.offset;
  return HY_OK;
}

}  // namespace halyard::local_task
