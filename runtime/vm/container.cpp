// Reads a .vmfb file: perhaps a zip header, a FlatBuffer after its size, then large constants.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "flat_table.hpp"
#include "vm/bytecode.hpp"
#include "vm/module.hpp"
#include "vm/signature.hpp"
#include "vm/source_map.hpp"
#include "vm/verifier.hpp"

namespace halyard::vm {
namespace {

using runtime::FlatTable;
using Bytes = std::span<const std::byte>;

constexpr uint32_t major_version = 17;
constexpr uint32_t minor_version = 0;
constexpr size_t constant_alignment = 64;
constexpr uint32_t max_global_bytes = 1 << 24;
constexpr uint32_t max_global_refs = 1 << 20;
// f32, f64, yielding and unwinding.
constexpr uint32_t known_features = 0xf;
constexpr uint32_t optional_flag = 2;

enum ModuleField : uint16_t {
  module_name,
  module_version,
  module_features,
  module_attributes,
  module_types,
  module_dependencies,
  module_imports,
  module_exports,
  module_signatures,
  module_rodata,
  module_globals = 11,
  module_functions,
  module_bytecode_version,
  module_code,
};
enum RodataField : uint16_t { compression, inline_bytes = 2, external_offset, external_size };

struct FunctionRecord {
  uint32_t offset;
  uint32_t size;
  uint32_t features;
  uint16_t reserved;
  uint16_t block_count;
  uint16_t value_count;
  uint16_t ref_count;
};

Status damaged(std::string_view how) {
  return {Code::invalid_argument, fmt::format("the program is damaged: {}", how)};
}

bool has_text(Bytes file, size_t offset, std::string_view text) {
  return file.size() >= offset + text.size() &&
         std::memcmp(file.data() + offset, text.data(), text.size()) == 0;
}

template <class T>
T number_at(Bytes file, size_t offset) {
  T number;
  std::memcpy(&number, file.data() + offset, sizeof(T));
  return number;
}

Result<Bytes> find_flatbuffer(Bytes file) {
  if (file.empty()) {
    return Status(Code::invalid_argument, "the file is empty");
  }
  constexpr size_t zip_header_size = 30;
  size_t start = 0;
  if (has_text(file, 0, "PK\3\4") && file.size() >= zip_header_size) {
    start = zip_header_size + number_at<uint16_t>(file, 26) + number_at<uint16_t>(file, 28);
  }
  if (!has_text(file, start + 8, "IREE")) {
    return Status(Code::invalid_argument,
                  "the file is not a compiled program; make a .vmfb file with `halyard compile`");
  }
  const auto size = number_at<uint32_t>(file, start);
  start += sizeof(size);
  if (size > file.size() - start) {
    return Status(Code::invalid_argument,
                  fmt::format("the program is cut short: it has {} bytes, and needs at least {}",
                              file.size(), start + size));
  }
  return file.subspan(start, size);
}

class Reader {
 public:
  Reader(Bytes file, Bytecode& bytecode, Module& module)
      : file_(file),
        bytecode_(bytecode),
        module_(module),
        buffer_(bytecode.flatbuffer),
        root_(buffer_.root()),
        budget_(16 * bytecode.flatbuffer.size() + (size_t{1} << 20)) {}

  Status read() {
    const Status status = read_parts();
    // Whatever else went wrong may have followed from this.
    return buffer_.damaged() || budget_ == 0 ? damaged("its tables cannot be read") : status;
  }

 private:
  Status read_parts() {
    HALYARD_TRY(check_version());
    module_.name = text(root_.string(module_name));
    if (module_.name.empty()) {
      return damaged("it has no name");
    }
    module_.version = root_.scalar<uint32_t>(module_version);
    module_.attributes = attributes(root_, module_attributes);
    for (const FlatTable& type : root_.tables(module_types)) {
      bytecode_.type_names.push_back(text(type.string(0)));
    }
    for (const FlatTable& dependency : root_.tables(module_dependencies)) {
      module_.dependencies.push_back({text(dependency.string(0)), dependency.scalar<uint32_t>(1),
                                      (dependency.scalar<uint32_t>(2) & optional_flag) != 0});
    }
    HALYARD_TRY(read_globals());
    HALYARD_TRY(read_rodata());
    HALYARD_TRY(read_imports());
    const std::vector<FlatTable> signatures = root_.tables(module_signatures);
    HALYARD_TRY(read_functions(signatures));
    return read_exports(signatures);
  }

  Status check_version() {
    const auto version = root_.scalar<uint32_t>(module_bytecode_version);
    const uint32_t major = version >> 16;
    const uint32_t minor = version & 0xffff;
    if (major != major_version || minor > minor_version) {
      return {Code::unsupported,
              fmt::format("the program has bytecode version {}.{}, and Halyard runs version {}.{}; "
                          "compile it with IREE 3.12 to 3.14",
                          major, minor, major_version, minor_version)};
    }
    if (const uint32_t unknown = root_.scalar<uint32_t>(module_features) & ~known_features) {
      return {Code::unsupported,
              fmt::format("the program needs features of the VM that Halyard lacks ({:#x}); "
                          "compile it with IREE 3.12 to 3.14",
                          unknown)};
    }
    return {};
  }

  Status read_globals() {
    const FlatTable globals = root_.table(module_globals);
    bytecode_.global_bytes = globals.scalar<uint32_t>(0);
    bytecode_.global_refs = globals.scalar<uint32_t>(1);
    if (bytecode_.global_bytes > max_global_bytes || bytecode_.global_refs > max_global_refs) {
      return {Code::out_of_range,
              fmt::format("the program's globals take {} bytes and {} references; the limits are "
                          "{} and {}",
                          bytecode_.global_bytes, bytecode_.global_refs, max_global_bytes,
                          max_global_refs)};
    }
    return {};
  }

  Status read_rodata() {
    const Bytes tables = bytecode_.flatbuffer;
    const size_t end = tables.data() + tables.size() - file_.data();
    const size_t base = (end + constant_alignment - 1) / constant_alignment * constant_alignment;
    const Bytes external = file_.subspan(std::min(base, file_.size()));
    for (const FlatTable& segment : root_.tables(module_rodata)) {
      if (segment.scalar<uint8_t>(compression) > 1) {
        return {Code::unsupported, "the program has compressed constants"};
      }
      Bytes bytes = segment.vector<std::byte>(inline_bytes);
      if (!segment.has(inline_bytes)) {
        const auto offset = segment.scalar<uint64_t>(external_offset);
        const auto size = segment.scalar<uint64_t>(external_size);
        if (offset > external.size() || size > external.size() - offset) {
          return {Code::invalid_argument,
                  fmt::format("the program is cut short or damaged: constant {} ends beyond the "
                              "file's {} bytes",
                              bytecode_.rodata.size(), file_.size())};
        }
        bytes = external.subspan(offset, size);
      }
      bytecode_.rodata.push_back(make<Buffer>(bytes, bytecode_.owner));
    }
    return {};
  }

  Status read_imports() {
    for (const FlatTable& table : root_.tables(module_imports)) {
      Import import = {text(table.string(0)), text(table.table(1).string(0)),
                       (table.scalar<uint32_t>(2) & optional_flag) != 0};
      if (import.name.find('.') == std::string::npos || !is_signature(import.signature, true)) {
        return damaged(
            fmt::format("import {} has no valid name and signature", module_.imports.size()));
      }
      module_.imports.push_back(std::move(import));
    }
    return {};
  }

  Status read_functions(const std::vector<FlatTable>& signatures) {
    const auto records = root_.vector<FunctionRecord>(module_functions);
    const Bytes code = root_.vector<std::byte>(module_code);
    const std::vector<std::string_view> names = function_names(root_, records.size());
    if (signatures.size() != records.size()) {
      return damaged(
          fmt::format("it has {} functions and {} signatures", records.size(), signatures.size()));
    }
    for (size_t index = 0; index < records.size(); ++index) {
      const FunctionRecord& record = records[index];
      if (record.offset > code.size() || record.size > code.size() - record.offset ||
          !spend(record.size)) {
        return damaged(fmt::format("function {} is outside the code", index));
      }
      FunctionBody body = {.name = text(names[index]),
                           .signature = text(signatures[index].string(0)),
                           .code = code.subspan(record.offset, record.size),
                           .value_count = record.value_count,
                           .ref_count = record.ref_count};
      if (!is_signature(body.signature, false)) {
        return damaged(fmt::format("function {} has no valid signature", index));
      }
      bytecode_.functions.push_back(std::move(body));
    }
    return {};
  }

  Status read_exports(const std::vector<FlatTable>& signatures) {
    for (const FlatTable& table : root_.tables(module_exports)) {
      const std::string name = text(table.string(0));
      const auto index = table.scalar<uint32_t>(1);
      if (name.empty() || index >= bytecode_.functions.size()) {
        return damaged(fmt::format("export {} names no function", module_.exports.size()));
      }
      FunctionBody& body = bytecode_.functions[index];
      if (body.name.empty()) {
        body.name = name;
      }
      module_.exports.push_back({.name = name,
                                 .signature = text(body.signature),
                                 .attributes = attributes(signatures[index], 1),
                                 .function = index});
    }
    return {};
  }

  Attributes attributes(const FlatTable& owner, uint16_t field) {
    Attributes all;
    if (spend(owner.vector<uint32_t>(field).size_bytes())) {
      for (const FlatTable& attribute : owner.tables(field)) {
        all.emplace(text(attribute.string(0)), text(attribute.string(1)));
      }
    }
    return all;
  }

  std::string text(std::string_view text) { return std::string(spend(text.size()) ? text : ""); }

  // Tables can share their parts, so a small file could otherwise take any time and memory.
  bool spend(size_t bytes) {
    budget_ -= std::min(budget_, bytes);
    return budget_ > 0;
  }

  Bytes file_;
  Bytecode& bytecode_;
  Module& module_;
  runtime::FlatBuffer buffer_;
  FlatTable root_;
  size_t budget_;
};

}  // namespace

Result<ModulePtr> load_module(Bytes file, std::shared_ptr<const void> owner) {
  HALYARD_TRY(find_flatbuffer(file).status());
  if (owner == nullptr || reinterpret_cast<uintptr_t>(file.data()) % constant_alignment != 0) {
    HALYARD_ASSIGN(const Ref<Buffer> copy, Buffer::allocate(std::ssize(file), constant_alignment));
    std::ranges::copy(file, copy->writable_range(0, std::ssize(file))->begin());
    file = copy->bytes();
    owner = copy->owner();
  }
  const auto bytecode = std::make_shared<Bytecode>();
  bytecode->owner = std::move(owner);
  HALYARD_ASSIGN(bytecode->flatbuffer, find_flatbuffer(file));
  Module module = {.bytecode = bytecode};
  HALYARD_TRY(Reader(file, *bytecode, module).read());
  HALYARD_ASSIGN(bytecode->routines, verify_and_translate(module, false));
  return ModulePtr(std::make_shared<Module>(std::move(module)));
}

}  // namespace halyard::vm
