#include "support/elf_image.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace halyard::detail {
namespace {

#if defined(__x86_64__)
constexpr Elf64_Half this_machine = EM_X86_64;
#elif defined(__aarch64__)
constexpr Elf64_Half this_machine = EM_AARCH64;
#endif

// A multiple of the page size on every supported system.
constexpr uint64_t added_segment_alignment = 64 << 10;

uint64_t align_segment(uint64_t value) {
  return (value + added_segment_alignment - 1) / added_segment_alignment * added_segment_alignment;
}

// Reads the tables that the system's loader reads, because the section headers may have been
// stripped. Bytes outside the image read as zero, which ends every table.
class ElfTables {
 public:
  struct DynamicEntry {
    uint64_t offset;  // in the image
    Elf64_Dyn entry;
  };

  explicit ElfTables(std::span<const std::byte> image) : image_(image) {
    const auto header = read<Elf64_Ehdr>(0);
    for (size_t i = 0; i < header.e_phnum; ++i) {
      segments_.push_back(read<Elf64_Phdr>(header.e_phoff + i * sizeof(Elf64_Phdr)));
    }
    const auto table = std::ranges::find(segments_, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    uint64_t offset = table == segments_.end() ? image.size() : offset_of(table->p_vaddr);
    for (; read<Elf64_Dyn>(offset).d_tag != DT_NULL; offset += sizeof(Elf64_Dyn)) {
      dynamic_.push_back({offset, read<Elf64_Dyn>(offset)});
    }
    strings_ = offset_of(value_of(DT_STRTAB));
  }

  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<DynamicEntry>& dynamic() const { return dynamic_; }

  template <class T>
  T read(uint64_t offset) const {
    T value{};
    if (offset <= image_.size() && sizeof(T) <= image_.size() - offset) {
      std::memcpy(&value, &image_[offset], sizeof(T));
    }
    return value;
  }

  // Returns the value of a dynamic entry, or 0 if there is no entry with that tag.
  uint64_t value_of(Elf64_Sxword tag) const {
    const auto found =
        std::ranges::find(dynamic_, tag, [](const DynamicEntry& item) { return item.entry.d_tag; });
    return found == dynamic_.end() ? 0 : found->entry.d_un.d_val;
  }

  std::string_view string_at(uint64_t index) const {
    if (index >= image_.size() - strings_) {
      return {};
    }
    const char* first = reinterpret_cast<const char*>(&image_[strings_ + index]);
    return {first, strnlen(first, image_.size() - strings_ - index)};
  }

  // Returns the offsets in the image of the STB_GNU_UNIQUE symbols that the image defines.
  std::vector<uint64_t> unique_definitions() const {
    std::vector<uint64_t> offsets;
    const uint64_t table = offset_of(value_of(DT_SYMTAB));
    const uint64_t count = std::min(symbol_count(), (image_.size() - table) / sizeof(Elf64_Sym));
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t offset = table + i * sizeof(Elf64_Sym);
      const auto symbol = read<Elf64_Sym>(offset);
      if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE && symbol.st_shndx != SHN_UNDEF) {
        offsets.push_back(offset);
      }
    }
    return offsets;
  }

 private:
  // Converts an address to an offset in the image. Returns the image's size for the address 0, and
  // for an address that no segment loads from the file.
  uint64_t offset_of(uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (address != 0 && segment.p_type == PT_LOAD && address >= segment.p_vaddr &&
          address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    return image_.size();
  }

  // Only the hash tables give the number of symbols. In the GNU hash table, the last symbol ends
  // the chain of the highest bucket.
  uint64_t symbol_count() const {
    constexpr uint64_t word = sizeof(uint32_t);
    if (value_of(DT_GNU_HASH) == 0) {
      return read<uint32_t>(offset_of(value_of(DT_HASH)) + word);
    }
    const uint64_t table = offset_of(value_of(DT_GNU_HASH));
    const uint64_t first_hashed = read<uint32_t>(table + word);
    const uint64_t buckets = table + 4 * word + read<uint32_t>(table + 2 * word) * sizeof(uint64_t);
    const uint64_t chains = buckets + read<uint32_t>(table) * word;
    uint64_t last = 0;
    for (uint64_t at = buckets; at < std::min(chains, image_.size()); at += word) {
      last = std::max<uint64_t>(last, read<uint32_t>(at));
    }
    if (last < first_hashed) {
      return first_hashed;
    }
    for (uint64_t at = chains + (last - first_hashed) * word;
         at < image_.size() && (read<uint32_t>(at) & 1) == 0; at += word) {
      ++last;
    }
    return last + 1;
  }

  std::span<const std::byte> image_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<DynamicEntry> dynamic_;
  uint64_t strings_ = 0;
};

// Whether a mangled name is in std:: or __gnu_cxx::, after any prefixes for a guard variable, a
// local name or a nested name.
bool is_of_standard_library(std::string_view name) {
  if (!name.starts_with("_Z")) {
    return false;
  }
  name.remove_prefix(std::min(name.find_first_not_of("_ZGVNK"), name.size()));
  return name.starts_with("St") || name.starts_with("9__gnu_cxx");
}

std::string expand_origin(std::string text, const std::string& origin) {
  for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
    for (size_t at = 0; (at = text.find(token, at)) != std::string::npos; at += origin.size()) {
      text.replace(at, token.size(), origin);
    }
  }
  return text;
}

template <class T>
void overwrite(std::vector<std::byte>& image, uint64_t offset, const T& value) {
  std::memcpy(&image[offset], &value, sizeof(T));
}

// Replaces $ORIGIN in the copy's library paths. The longer strings do not fit in the string table,
// so they go in a new segment at the end of the file. That segment starts with the program header
// table, which has to grow too.
void fix_origin(const ElfTables& tables, const std::string& origin, std::vector<std::byte>& copy) {
  std::vector<Elf64_Phdr> segments = tables.segments();
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : segments) {
    end = std::max(end, segment.p_type == PT_LOAD ? segment.p_vaddr + segment.p_memsz : 0);
  }
  const uint64_t address = align_segment(end);
  const uint64_t table_length = (segments.size() + 1) * sizeof(Elf64_Phdr);

  std::string strings;
  for (auto [offset, entry] : tables.dynamic()) {
    if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH && entry.d_tag != DT_NEEDED) {
      continue;
    }
    const std::string text(tables.string_at(entry.d_un.d_val));
    if (const std::string expanded = expand_origin(text, origin); expanded != text) {
      entry.d_un.d_val = address + table_length + strings.size() - tables.value_of(DT_STRTAB);
      overwrite(copy, offset, entry);
      strings.append(expanded).push_back('\0');
    }
  }
  if (strings.empty()) {
    return;
  }

  const uint64_t offset = align_segment(copy.size());
  const uint64_t length = table_length + strings.size();
  for (Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_PHDR) {
      segment = {PT_PHDR, PF_R,         offset,       address,
                 address, table_length, table_length, segment.p_align};
    }
  }
  segments.push_back(
      {PT_LOAD, PF_R, offset, address, address, length, length, added_segment_alignment});
  copy.resize(offset + length);
  std::memcpy(&copy[offset], segments.data(), table_length);
  std::memcpy(&copy[offset + table_length], strings.data(), strings.size());
  auto header = tables.read<Elf64_Ehdr>(0);
  header.e_phoff = offset;
  header.e_phnum = segments.size();
  overwrite(copy, 0, header);
}

}  // namespace

Status check_elf(std::span<const std::byte> image) {
  Status truncated(Code::invalid_argument, "the shared object is truncated");
  if (image.size() < SELFMAG || std::memcmp(image.data(), ELFMAG, SELFMAG) != 0) {
    return {Code::invalid_argument, "it is not a shared object (ELF)"};
  }
  Elf64_Ehdr header;
  if (image.size() < sizeof(header)) {
    return truncated;
  }
  std::memcpy(&header, image.data(), sizeof(header));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != this_machine) {
    return {Code::invalid_argument, "the shared object was built for another processor"};
  }
  if (header.e_type != ET_DYN) {
    return {Code::invalid_argument, "it is not a shared object: link it with -shared"};
  }
  if (header.e_phoff > image.size() ||
      header.e_phnum * sizeof(Elf64_Phdr) > image.size() - header.e_phoff) {
    return truncated;
  }
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::memcpy(&segment, &image[header.e_phoff + i * sizeof(segment)], sizeof(segment));
    if (segment.p_offset > image.size() || segment.p_filesz > image.size() - segment.p_offset) {
      return truncated;
    }
  }
  return {};
}

bool defines_unique_symbols(std::span<const std::byte> image) {
  const ElfTables tables(image);
  return std::ranges::any_of(tables.unique_definitions(), [&](uint64_t offset) {
    return !is_of_standard_library(tables.string_at(tables.read<Elf64_Sym>(offset).st_name));
  });
}

std::vector<std::byte> without_unique_symbols(std::span<const std::byte> image,
                                              const std::filesystem::path& origin) {
  const ElfTables tables(image);
  std::vector<std::byte> copy(image.begin(), image.end());
  for (const uint64_t offset : tables.unique_definitions()) {
    auto symbol = tables.read<Elf64_Sym>(offset);
    symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    overwrite(copy, offset, symbol);
  }
  if (!origin.empty()) {
    fix_origin(tables, origin, copy);
  }
  return copy;
}

}  // namespace halyard::detail
