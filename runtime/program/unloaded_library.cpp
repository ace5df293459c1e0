#include "program/unloaded_library.hpp"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "executables/executables.hpp"
#include "executables/x86_writes.hpp"
#include "halyard/firmware/library.h"

namespace halyard::detail {
namespace {

// Zeros if the bytes are too few.
template <class T>
T record_in(std::span<const std::byte> bytes, uint64_t offset = 0) {
  T record{};
  if (offset <= bytes.size() && sizeof(T) <= bytes.size() - offset) {
    std::memcpy(&record, bytes.data() + offset, sizeof(T));
  }
  return record;
}

// The library as it would lie in memory at address 0.
class LibraryImage {
 public:
  explicit LibraryImage(std::span<const std::byte> file) : file_(file) {
    const auto header = record_in<Elf64_Ehdr>(file);
    uint64_t dynamic = 0;
    for (size_t i = 0; header.e_machine == EM_X86_64 && i < header.e_phnum; ++i) {
      const auto segment = record_in<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
      dynamic = segment.p_type == PT_DYNAMIC ? segment.p_vaddr : dynamic;
      if (segment.p_type == PT_LOAD && segment.p_offset <= file.size() &&
          segment.p_filesz <= file.size() - segment.p_offset) {
        segments_.push_back(segment);
        code_start_ = (segment.p_flags & PF_X) != 0 ? segment.p_vaddr : code_start_;
      }
    }
    read_relocations(bytes_from(dynamic));
  }

  // The bytes from that address to the end of its segment.
  std::span<const std::byte> bytes_from(uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (const uint64_t offset = address - segment.p_vaddr; offset < segment.p_filesz) {
        return file_.subspan(segment.p_offset + offset, segment.p_filesz - offset);
      }
    }
    return {};
  }

  // The pointer that is stored at the address, or 0.
  uint64_t pointer_at(uint64_t address) const {
    const auto found = pointers_.find(address);
    return found != pointers_.end() ? found->second : 0;
  }

  const std::map<uint64_t, uint64_t>& pointers() const { return pointers_; }
  uint64_t code_start() const { return code_start_; }

 private:
  void read_relocations(std::span<const std::byte> dynamic) {
    std::span<const std::byte> table;
    uint64_t size = 0;
    for (uint64_t at = 0; record_in<Elf64_Dyn>(dynamic, at).d_tag != DT_NULL;
         at += sizeof(Elf64_Dyn)) {
      const auto entry = record_in<Elf64_Dyn>(dynamic, at);
      table = entry.d_tag == DT_RELA ? bytes_from(entry.d_un.d_ptr) : table;
      size = entry.d_tag == DT_RELASZ ? entry.d_un.d_val : size;
    }
    for (uint64_t at = 0; at < size && at < table.size(); at += sizeof(Elf64_Rela)) {
      const auto relocation = record_in<Elf64_Rela>(table, at);
      if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE) {
        pointers_[relocation.r_offset] = static_cast<uint64_t>(relocation.r_addend);
      }
    }
  }

  std::span<const std::byte> file_;
  std::vector<Elf64_Phdr> segments_;
  std::map<uint64_t, uint64_t> pointers_;  // by the address that holds each
  uint64_t code_start_ = 0;
};

}  // namespace

// The library's table is the record that points to a header of the right version, and to an array
// of pointers into the code.
UnloadedLibrary::UnloadedLibrary(std::span<const std::byte> file) {
  constexpr size_t longest_name = 4096;
  const LibraryImage image(file);
  code_ = image.bytes_from(image.code_start());
  for (const auto& [table, header] : image.pointers()) {
    const uint64_t functions = image.pointer_at(table + offsetof(hy_library, functions));
    const uint64_t names = image.pointer_at(table + offsetof(hy_library, kernel_names));
    if (record_in<uint32_t>(image.bytes_from(header)) != HY_LIBRARY_VERSION || names == 0 ||
        image.pointer_at(functions) - image.code_start() >= code_.size()) {
      continue;
    }
    const uint32_t count = record_in<hy_library>(image.bytes_from(table)).kernel_count;
    for (uint64_t i = 0; i < count && image.pointer_at(names + i * sizeof(void*)) != 0; ++i) {
      const auto bytes = image.bytes_from(image.pointer_at(names + i * sizeof(void*)));
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()),
                                  std::min(bytes.size(), longest_name));
      entries_.emplace(text.substr(0, text.find('\0')),
                       image.pointer_at(functions + i * sizeof(void*)) - image.code_start());
    }
    return;
  }
}

runtime::executables::BindingWrites UnloadedLibrary::writes_of(std::string_view kernel) {
  auto found = entries_.find(kernel);
  if (found == entries_.end()) {
    found = entries_.find(runtime::executables::as_identifier(kernel));
  }
  if (found == entries_.end() || found->second >= code_.size()) {
    return {};
  }
  const size_t entry = found->second;
  if (!known_.contains(entry)) {
    known_[entry] = runtime::executables::writes_of_x86_kernel(code_, entry);
  }
  return known_[entry];
}

}  // namespace halyard::detail
