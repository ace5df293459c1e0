#include "executables/containers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "executables/spirv_loader.hpp"
#include "executables/spirv_writes.hpp"
#include "flat_table.hpp"

namespace halyard::runtime::executables {
namespace {

// The numbers of the fields that are read.
namespace vke {
constexpr uint16_t pipelines = 0, shaders = 3;                                 // of the root
constexpr uint16_t shader = 0, name = 1, subgroup_size = 3, dispatch_abi = 5;  // of a pipeline
constexpr uint16_t code = 0;                                                   // of a shader
constexpr uint16_t address_layout = 6;                                         // of a pipeline too
// These are of a layout for addresses.
constexpr uint16_t version = 0, root_offset = 1, root_length = 2, constant_offset = 3;
constexpr uint16_t entry_type = 5, binding_count = 6;
}  // namespace vke

namespace ptx {
constexpr uint16_t exports = 0, modules = 1;                            // of the root
constexpr uint16_t module = 0, name = 1, block = 2, shared_memory = 3;  // of an export
constexpr uint16_t constant_count = 4, bindings = 5;
constexpr uint16_t text = 0;  // of a module
}  // namespace ptx

// What a driver loads in one step.
struct Module {
  std::span<const std::byte> code;
  ExecutableOptions options;
};

struct Entry {
  uint32_t module = 0;
  std::string_view name;
  uint32_t subgroup_size = 0;  // for SPIR-V
  size_t binding_count = 0;
  uint32_t constant_count = 0;  // this and the rest are for PTX
  std::array<uint32_t, 3> block{};
  uint32_t shared_memory = 0;
};

Status damaged(std::string_view how) {
  return {Code::invalid_argument, fmt::format("the container is damaged: {}", how)};
}

// The FlatBuffer behind the header, as a copy, which is aligned wherever the bytes were.
Result<std::vector<std::byte>> read_payload(std::span<const std::byte> bytes,
                                            std::string_view magic) {
  struct {
    char magic[4];
    uint32_t version;
    uint64_t length;
    char reserved[48];
  } header;
  if (bytes.size() < sizeof(header)) {
    return damaged("it is truncated");
  }
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (std::string_view(header.magic, sizeof(header.magic)) != magic) {
    return damaged(fmt::format("it does not start with {}", magic));
  }
  if (header.version != 0) {
    return Status(
        Code::unsupported,
        fmt::format("the container has version {}, but Halyard reads version 0", header.version));
  }
  if (header.length > bytes.size() - sizeof(header)) {
    return damaged("it is truncated");
  }
  const auto payload = bytes.subspan(sizeof(header), header.length);
  return std::vector(payload.begin(), payload.end());
}

Status check_structure(const FlatBuffer& buffer, size_t size, std::span<const Entry> entries,
                       std::span<const Module> modules) {
  if (buffer.damaged()) {
    return damaged("an offset or a length is out of place");
  }
  // Tables can share their parts, and each use of one is copied.
  size_t used = 0;
  for (const Module& module : modules) {
    used += module.code.size();
  }
  for (const Entry& entry : entries) {
    used += entry.name.size();
  }
  if (used > size) {
    return damaged("its kernels overlap");
  }
  if (entries.empty()) {
    return damaged("it has no kernels");
  }
  for (const Entry& entry : entries) {
    if (entry.name.empty() || entry.module >= modules.size()) {
      return damaged("a kernel has no name or no code");
    }
  }
  return {};
}

Result<std::vector<Kernel>> load_entries(const Device& device, std::span<const Module> modules,
                                         std::span<const Entry> entries) {
  std::vector<Executable> loaded(modules.size());
  std::vector<Kernel> kernels;
  for (const Entry& entry : entries) {
    const uint32_t index = entry.module;
    if (!loaded[index]) {
      ExecutableOptions options = modules[index].options;
      options.loose_bindings = true;
      HALYARD_ASSIGN(loaded[index], device.load_executable(modules[index].code, options));
    }
    HALYARD_ASSIGN(kernels.emplace_back(), loaded[index].kernel(entry.name));
  }
  return kernels;
}

spirv::Abi abi_of(const FlatTable& pipeline) {
  return pipeline.scalar<uint8_t>(vke::dispatch_abi) != 0 ? spirv::Abi::addresses
                                                          : spirv::Abi::descriptors;
}

// The container could describe other ways to pass addresses than the one that the driver has.
bool has_known_abi(const FlatTable& pipeline, spirv::Abi abi) {
  constexpr uint32_t root_length = spirv::root_words * sizeof(uint32_t);
  const FlatTable layout = pipeline.table(vke::address_layout);
  if (abi == spirv::Abi::descriptors) {
    return abi_of(pipeline) == abi;
  }
  return pipeline.scalar<uint8_t>(vke::dispatch_abi) == 1 && layout &&
         layout.scalar<uint32_t>(vke::version, 1) == 1 &&
         layout.scalar<uint32_t>(vke::root_offset) == 0 &&
         layout.scalar<uint32_t>(vke::root_length, root_length) == root_length &&
         layout.scalar<uint32_t>(vke::constant_offset, root_length) == root_length &&
         layout.scalar<uint8_t>(vke::entry_type) == 0;
}

}  // namespace

Result<std::vector<LoadedKernel>> load_spirv_container(const Device& device,
                                                       const Container& container) {
  HALYARD_ASSIGN(const std::vector<std::byte> payload, read_payload(container.bytes, "VKE1"));
  FlatBuffer buffer(payload);
  const FlatTable root = buffer.root();
  const std::vector<FlatTable> shaders = root.tables(vke::shaders);
  const std::vector<FlatTable> pipelines = root.tables(vke::pipelines);
  const spirv::Abi abi = container.format == address_container_format ? spirv::Abi::addresses
                                                                      : spirv::Abi::descriptors;

  std::vector<Module> modules(shaders.size());
  std::ranges::transform(shaders, modules.begin(), [](const FlatTable& shader) {
    return Module{std::as_bytes(shader.vector<uint32_t>(vke::code)), {}};
  });
  std::vector<Entry> entries(pipelines.size());
  std::ranges::transform(pipelines, entries.begin(), [](const FlatTable& pipeline) {
    return Entry{
        .module = pipeline.scalar<uint32_t>(vke::shader),
        .name = pipeline.string(vke::name),
        .subgroup_size = pipeline.scalar<uint32_t>(vke::subgroup_size),
        .binding_count = pipeline.table(vke::address_layout).scalar<uint32_t>(vke::binding_count)};
  });
  const bool is_known = std::ranges::all_of(
      pipelines, [&](const FlatTable& pipeline) { return has_known_abi(pipeline, abi); });
  HALYARD_TRY(check_structure(buffer, payload.size(), entries, modules));
  if (!is_known) {
    return Status(Code::unsupported,
                  "a kernel takes its buffers in a way that this format did not have in IREE 3.13, "
                  "so compile with that release");
  }

  std::vector<std::vector<spirv::Pipeline>> pipelines_by_module(modules.size());
  std::vector<std::vector<size_t>> ordinals_by_module(modules.size());
  for (size_t ordinal = 0; const Entry& entry : entries) {
    pipelines_by_module[entry.module].push_back(
        {entry.name, entry.subgroup_size, static_cast<uint32_t>(entry.binding_count)});
    ordinals_by_module[entry.module].push_back(ordinal++);
  }
  const spirv::Surroundings surroundings{
      container.program,
      container.program ? vulkan_target_of(*container.program, container.format) : VulkanTarget(),
      container.constants};
  std::vector<LoadedKernel> kernels(entries.size());
  for (size_t index = 0; index < modules.size(); ++index) {
    const spirv::Module module(shaders[index].vector<uint32_t>(vke::code), abi);
    HALYARD_ASSIGN(std::vector<LoadedKernel> loaded,
                   spirv::load_pipelines(device, module, pipelines_by_module[index], surroundings));
    for (size_t i = 0; i < loaded.size(); ++i) {
      kernels[ordinals_by_module[index][i]] = std::move(loaded[i]);
    }
  }
  return kernels;
}

Result<std::vector<LoadedKernel>> load_ptx_container(const Device& device,
                                                     const Container& container) {
  HALYARD_ASSIGN(const std::vector<std::byte> payload, read_payload(container.bytes, "CDA1"));
  FlatBuffer buffer(payload);
  const FlatTable root = buffer.root();

  std::vector<Module> modules;
  for (const FlatTable& module : root.tables(ptx::modules)) {
    modules.push_back(
        {std::as_bytes(std::span(module.string(ptx::text))), {ptx_format, container.constants}});
  }
  std::vector<Entry> entries;
  for (const FlatTable& kernel : root.tables(ptx::exports)) {
    entries.push_back({.module = kernel.scalar<uint32_t>(ptx::module),
                       .name = kernel.string(ptx::name),
                       .binding_count = kernel.vector<uint64_t>(ptx::bindings).size(),
                       .constant_count = kernel.scalar<uint32_t>(ptx::constant_count),
                       .block = kernel.scalar<std::array<uint32_t, 3>>(ptx::block),
                       .shared_memory = kernel.scalar<uint32_t>(ptx::shared_memory)});
  }
  HALYARD_TRY(check_structure(buffer, payload.size(), entries, modules));
  for (const Entry& entry : entries) {
    modules[entry.module].options.launches.push_back(
        {entry.block, entry.shared_memory, std::string(entry.name)});
  }

  HALYARD_ASSIGN(const std::vector<Kernel> kernels, load_entries(device, modules, entries));
  std::vector<LoadedKernel> loaded;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const size_t bindings = entries[i].binding_count;
    const uint32_t words = entries[i].constant_count;
    if (kernels[i].binding_count().value_or(bindings) != bindings ||
        kernels[i].constant_count().value_or(words) != words) {
      return Status(Code::invalid_argument,
                    fmt::format("the kernel '{}' does not take the {} bindings and {} constants "
                                "that the container lists",
                                entries[i].name, bindings, words));
    }
    loaded.push_back({std::string(entries[i].name), kernels[i]});
  }
  return loaded;
}

Result<std::vector<std::byte>> unwrap_operations(std::span<const std::byte> bytes) {
  HALYARD_ASSIGN(const std::vector<std::byte> payload, read_payload(bytes, "VKE1"));
  FlatBuffer buffer(payload);
  const std::vector<FlatTable> shaders = buffer.root().tables(vke::shaders);
  const auto table = shaders.empty() ? std::span<const std::byte>()
                                     : std::as_bytes(shaders[0].vector<uint32_t>(vke::code));
  if (buffer.damaged() || shaders.size() != 1) {
    return damaged("it does not hold one table of operations");
  }
  return std::vector(table.begin(), table.end());
}

WritesByKernel writes_in_spirv_container(std::span<const std::byte> bytes) {
  const Result<std::vector<std::byte>> payload = read_payload(bytes, "VKE1");
  if (!payload.ok()) {
    return {};
  }
  FlatBuffer buffer(*payload);
  const std::vector<FlatTable> shaders = buffer.root().tables(vke::shaders);
  WritesByKernel writes;
  for (const FlatTable& pipeline : buffer.root().tables(vke::pipelines)) {
    if (const auto shader = pipeline.scalar<uint32_t>(vke::shader); shader < shaders.size()) {
      const spirv::Module module(shaders[shader].vector<uint32_t>(vke::code), abi_of(pipeline));
      writes.emplace(pipeline.string(vke::name), spirv::writes_of(module));
    }
  }
  return buffer.damaged() ? WritesByKernel() : writes;
}

WritesByKernel writes_in_ptx_container(std::span<const std::byte> bytes) {
  constexpr uint64_t read_only = 1;
  const Result<std::vector<std::byte>> payload = read_payload(bytes, "CDA1");
  if (!payload.ok()) {
    return {};
  }
  FlatBuffer buffer(*payload);
  WritesByKernel writes;
  for (const FlatTable& kernel : buffer.root().tables(ptx::exports)) {
    BindingWrites of_kernel{0, 0};
    // A bit that is shifted out leaves 0, for the bindings that have none.
    for (uint64_t bit = 1; const uint64_t flags : kernel.vector<uint64_t>(ptx::bindings)) {
      of_kernel.certain |= (flags & read_only) == 0 ? bit : 0;
      bit <<= 1;
    }
    writes.emplace(kernel.string(ptx::name), of_kernel);
  }
  return buffer.damaged() ? WritesByKernel() : writes;
}

}  // namespace halyard::runtime::executables
