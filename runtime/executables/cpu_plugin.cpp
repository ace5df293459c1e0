#include "executables/cpu_plugin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/file.hpp"
#include "vm/status_codes.hpp"

namespace halyard::runtime::executables {
namespace {

using detail::error;
using detail::SharedObject;

constexpr char plugin_symbol[] = "iree_hal_executable_plugin_query";

// A FatELF file has this, a record for each processor, and then their shared objects.
struct FatHeader {
  char magic[4];
  uint16_t version;
  uint8_t record_count;
  uint8_t reserved;
};
constexpr std::string_view fat_magic = "\xFA\x70\x0E\x1F";

struct FatRecord {
  uint16_t machine;
  uint8_t system;
  uint8_t system_version;
  uint8_t word_size;
  uint8_t byte_order;
  uint64_t offset;
  uint64_t length;
};

bool suits_this_host(const FatRecord& record) {
#if defined(__x86_64__)
  constexpr uint16_t machine = EM_X86_64;
#elif defined(__aarch64__)
  constexpr uint16_t machine = EM_AARCH64;
#endif
  return record.machine == machine && record.word_size == ELFCLASS64 &&
         (record.system == ELFOSABI_NONE || record.system == ELFOSABI_LINUX ||
          record.system == ELFOSABI_STANDALONE);
}

Result<std::span<const std::byte>> choose_from_fat(std::span<const std::byte> file) {
  const Status truncated(Code::invalid_argument, "the FatELF file is truncated");
  FatHeader header{};
  std::memcpy(&header, file.data(), std::min(file.size(), sizeof(header)));
  if (file.size() < sizeof(header) + header.record_count * sizeof(FatRecord)) {
    return truncated;
  }
  if (header.version != 1) {
    return error(Code::unsupported, "the FatELF file has version {}, but Halyard reads version 1",
                 header.version);
  }
  for (size_t i = 0; i < header.record_count; ++i) {
    FatRecord record;
    std::memcpy(&record, &file[sizeof(header) + i * sizeof(record)], sizeof(record));
    if (!suits_this_host(record)) {
      continue;
    }
    if (record.offset > file.size() || record.length > file.size() - record.offset) {
      return truncated;
    }
    return file.subspan(record.offset, record.length);
  }
  return error(Code::unsupported, "the FatELF file holds nothing for this processor");
}

Result<std::unique_ptr<SharedObject>> open_plugin_file(const std::filesystem::path& path) {
  HALYARD_ASSIGN(std::string bytes, detail::read_file(path, fat_magic.size()));
  if (bytes != fat_magic) {
    return SharedObject::open(path);
  }
  HALYARD_ASSIGN(bytes, detail::read_file(path, SIZE_MAX));
  HALYARD_ASSIGN(const auto image, choose_from_fat(std::as_bytes(std::span(bytes))));
  return SharedObject::open(image);
}

Result<const hy_executable_plugin*> find_plugin_table(const SharedObject& library) {
  auto* query = library.find<decltype(iree_hal_executable_plugin_query)>(plugin_symbol);
  if (query == nullptr) {
    return error(Code::not_found, "the library does not export {}", plugin_symbol);
  }
  const hy_executable_plugin* table = query(HY_PLUGIN_VERSION, nullptr);
  if (table == nullptr || table->info == nullptr) {
    return error(Code::unsupported, "it declines version {} of the interface, which Halyard has",
                 HY_PLUGIN_VERSION);
  }
  if (table->info->version != HY_PLUGIN_VERSION) {
    return error(Code::unsupported,
                 "it has version {} of the interface, but Halyard has version {}",
                 table->info->version, HY_PLUGIN_VERSION);
  }
  if ((table->info->features & HY_PLUGIN_STATUS_OBJECTS) != 0) {
    return error(Code::unsupported,
                 "its errors are objects of IREE's runtime, so build it to return status codes");
  }
  if (table->load == nullptr || table->resolve == nullptr) {
    return error(Code::invalid_argument, "its table lacks load or resolve");
  }
  return table;
}

hy_plugin_code serve_heap(void* /*self*/, uint32_t action, const size_t* length, void** address) {
  constexpr hy_plugin_code unimplemented = 12;
  if (action > HY_PLUGIN_FREE) {
    return unimplemented;
  }
  if (action == HY_PLUGIN_FREE) {
    std::free(std::exchange(*address, nullptr));
    return HY_PLUGIN_OK;
  }
  // Both kinds of new block are cleared, which suits a plugin that expects either.
  const size_t size = std::max<size_t>(*length, 1);
  void* block = action == HY_PLUGIN_REALLOC ? std::realloc(*address, size) : std::calloc(size, 1);
  if (block == nullptr) {
    return HY_PLUGIN_EXHAUSTED;
  }
  *address = block;
  return HY_PLUGIN_OK;
}

Status plugin_failure(hy_plugin_code outcome, std::string_view step) {
  const uint32_t number = outcome & 0x1f;
  return error(number == 0 ? Code::internal : vm::from_program_code(number),
               "its {} function failed with status code {}", step, number);
}

}  // namespace

Result<std::shared_ptr<const Plugin>> Plugin::load(const std::filesystem::path& path) {
  static constexpr hy_plugin_heap heap = {nullptr, serve_heap};
  const auto plugin = std::make_shared<Plugin>();
  plugin->path_ = path;
  HALYARD_ASSIGN(plugin->library_, open_plugin_file(path));
  HALYARD_ASSIGN(const hy_executable_plugin* table, find_plugin_table(*plugin->library_));
  if (const hy_plugin_code outcome = table->load(&heap, 0, nullptr, &plugin->state_)) {
    return plugin_failure(outcome, "load");
  }
  plugin->table_ = table;
  return std::shared_ptr<const Plugin>(plugin);
}

Plugin::~Plugin() {
  if (table_ != nullptr && table_->unload != nullptr) {
    table_->unload(state_);
  }
}

Status Plugin::resolve(const hy_imports& imports) const {
  uint32_t flags = 0;
  const hy_plugin_code outcome = table_->resolve(state_, &imports, &flags);
  if (outcome == HY_PLUGIN_OK || outcome == HY_PLUGIN_NOT_FOUND) {
    return {};
  }
  return plugin_failure(outcome, "resolve")
      .with_context("asking the executable plugin " + path_.string());
}

}  // namespace halyard::runtime::executables
