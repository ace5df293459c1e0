#include "executables/binding_writes.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>

#include "executables/containers.hpp"
#include "executables/cpu_library.hpp"
#include "executables/executables.hpp"
#include "executables/x86_writes.hpp"
#include "halyard/firmware/library.h"
#include "support/shared_object.hpp"

namespace halyard::runtime::executables {
namespace {

template <class T>
T record_at(std::span<const std::byte> file, uint64_t offset) {
  T record{};
  if (offset <= file.size() && sizeof(T) <= file.size() - offset) {
    std::memcpy(&record, file.data() + offset, sizeof(T));
  }
  return record;
}

// The first that holds code, or an empty one.
Elf64_Phdr code_segment(std::span<const std::byte> file) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  for (size_t i = 0; header.e_machine == EM_X86_64 && i < header.e_phnum; ++i) {
    const auto segment = record_at<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        segment.p_offset <= file.size() && segment.p_filesz <= file.size() - segment.p_offset) {
      return segment;
    }
  }
  return {};
}

}  // namespace

ExecutableWrites::ExecutableWrites(std::string_view format, std::span<const std::byte> bytes) {
  if (format == embedded_elf_format || format == system_elf_format) {
    find_cpu_kernels(bytes);
  } else if (format == spirv_container_format || format == address_container_format) {
    known_ = writes_in_spirv_container(bytes);
  } else if (format == ptx_container_format) {
    known_ = writes_in_ptx_container(bytes);
  }
}

// Only the loaded library can say where its kernels start.
void ExecutableWrites::find_cpu_kernels(std::span<const std::byte> library) {
  const Elf64_Phdr segment = code_segment(library);
  if (segment.p_filesz == 0) {
    return;
  }
  const auto image = detail::SharedObject::open(library);
  auto* query = image.ok() ? (*image)->find<hy_library_query>(HY_LIBRARY_SYMBOL) : nullptr;
  const hy_library_environment environment{};
  const hy_library* table = query != nullptr ? query(HY_LIBRARY_VERSION, &environment) : nullptr;
  Dl_info loaded{};
  if (table == nullptr || table->functions == nullptr || table->kernel_names == nullptr ||
      ::dladdr(table, &loaded) == 0) {
    return;
  }
  code_ = library.subspan(segment.p_offset, segment.p_filesz);
  const uintptr_t start = reinterpret_cast<uintptr_t>(loaded.dli_fbase) + segment.p_vaddr;
  for (uint32_t i = 0; i < table->kernel_count && table->kernel_names[i] != nullptr; ++i) {
    cpu_entries_.emplace(table->kernel_names[i],
                         reinterpret_cast<uintptr_t>(table->functions[i]) - start);
  }
}

BindingWrites ExecutableWrites::of(std::string_view kernel) {
  for (const std::string& name : {std::string(kernel), as_identifier(kernel)}) {
    if (const auto found = known_.find(name); found != known_.end()) {
      return found->second;
    }
    if (const auto entry = cpu_entries_.find(name); entry != cpu_entries_.end()) {
      return known_[name] = writes_of_x86_kernel(code_, entry->second);
    }
  }
  return {};
}

}  // namespace halyard::runtime::executables
