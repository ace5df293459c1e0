#include "executables/containers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "executables/spirv_module.hpp"
#include "executables/vulkan_features.hpp"
#include "flat_table.hpp"

namespace halyard::runtime::executables {
namespace {

// The numbers of the fields that are read.
namespace spirv {
constexpr uint16_t pipelines = 0, shaders = 3;                                 // of the root
constexpr uint16_t shader = 0, name = 1, subgroup_size = 3, dispatch_abi = 5;  // of a pipeline
constexpr uint16_t code = 0;                                                   // of a shader
}  // namespace spirv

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
  uint32_t subgroup_size = 0;  // these two are for SPIR-V
  bool by_address = false;
  size_t binding_count = 0;  // and these for PTX
  uint32_t constant_count = 0;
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

Status check_pipeline(const Device& device, const Entry& entry, bool has_subgroups) {
  const std::string_view name = entry.name;
  if (entry.by_address) {
    return {Code::unsupported, fmt::format("the kernel '{}' takes buffers by address, so compile "
                                           "without --iree-vulkan-dispatch-abi",
                                           name)};
  }
  // With subgroups of another size, such a kernel would run and give wrong results.
  const uint32_t wanted = entry.subgroup_size;
  if (wanted == 0 || !has_subgroups) {
    return {};
  }
  const std::optional<uint32_t> size = vulkan_subgroup_size(device);
  if (size == wanted) {
    return {};
  }
  return {Code::unsupported,
          fmt::format("the kernel '{}' needs subgroups of {}, but the device's size is {}; compile "
                      "it with no --iree-vulkan-target, or one that has that size",
                      name, wanted, size ? std::to_string(*size) : "unknown")};
}

}  // namespace

Result<std::vector<Kernel>> load_spirv_container(const Device& device,
                                                 std::span<const std::byte> bytes,
                                                 const std::vector<Specialization>& constants) {
  HALYARD_ASSIGN(const std::vector<std::byte> payload, read_payload(bytes, "VKE1"));
  FlatBuffer buffer(payload);
  const FlatTable root = buffer.root();
  const std::vector<FlatTable> shaders = root.tables(spirv::shaders);
  const std::vector<FlatTable> pipelines = root.tables(spirv::pipelines);

  std::vector<Module> modules(shaders.size());
  std::ranges::transform(shaders, modules.begin(), [](const FlatTable& shader) {
    return Module{std::as_bytes(shader.vector<uint32_t>(spirv::code)), {}};
  });
  std::vector<Entry> entries(pipelines.size());
  std::ranges::transform(pipelines, entries.begin(), [](const FlatTable& pipeline) {
    return Entry{.module = pipeline.scalar<uint32_t>(spirv::shader),
                 .name = pipeline.string(spirv::name),
                 .subgroup_size = pipeline.scalar<uint32_t>(spirv::subgroup_size),
                 .by_address = pipeline.scalar<uint8_t>(spirv::dispatch_abi) != 0};
  });
  HALYARD_TRY(check_structure(buffer, payload.size(), entries, modules));

  std::vector<std::vector<uint32_t>> corrected(modules.size());
  std::vector<bool> has_subgroups(modules.size());
  for (const Entry& entry : entries) {
    if (std::vector<uint32_t>& words = corrected[entry.module]; words.empty()) {
      words = with_version_corrected(shaders[entry.module].vector<uint32_t>(spirv::code));
      has_subgroups[entry.module] = uses_subgroups(words);
      modules[entry.module] = {std::as_bytes(std::span(words)), {spirv_format, constants}};
    }
    HALYARD_TRY(check_pipeline(device, entry, has_subgroups[entry.module]));
  }
  return load_entries(device, modules, entries);
}

Result<std::vector<Kernel>> load_ptx_container(const Device& device,
                                               std::span<const std::byte> bytes,
                                               const std::vector<Specialization>& constants) {
  HALYARD_ASSIGN(const std::vector<std::byte> payload, read_payload(bytes, "CDA1"));
  FlatBuffer buffer(payload);
  const FlatTable root = buffer.root();

  std::vector<Module> modules;
  for (const FlatTable& module : root.tables(ptx::modules)) {
    modules.push_back(
        {std::as_bytes(std::span(module.string(ptx::text))), {ptx_format, constants}});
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

  HALYARD_ASSIGN(std::vector<Kernel> kernels, load_entries(device, modules, entries));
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
  }
  return kernels;
}

WritesByKernel writes_in_spirv_container(std::span<const std::byte> bytes) {
  const Result<std::vector<std::byte>> payload = read_payload(bytes, "VKE1");
  if (!payload.ok()) {
    return {};
  }
  FlatBuffer buffer(*payload);
  const std::vector<FlatTable> shaders = buffer.root().tables(spirv::shaders);
  WritesByKernel writes;
  for (const FlatTable& pipeline : buffer.root().tables(spirv::pipelines)) {
    if (const auto shader = pipeline.scalar<uint32_t>(spirv::shader); shader < shaders.size()) {
      writes.emplace(pipeline.string(spirv::name),
                     writes_of_spirv_module(shaders[shader].vector<uint32_t>(spirv::code)));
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
