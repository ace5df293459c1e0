// The `hal_inline` module.
#include <fmt/core.h>

#include "executables/cpu_features.hpp"
#include "hal/exports.hpp"
#include "hal/module.hpp"
#include "hal/tensors.hpp"
#include "hal_inline/modules.hpp"

namespace halyard::hal_inline {
namespace {

using hal::BufferObject;
using BufferAndStorage = std::tuple<vm::Ref<BufferObject>, vm::Ref<vm::Buffer>>;

Result<vm::Ref<vm::Buffer>> storage_of(const BufferObject& buffer) {
  const Range& range = buffer.range;
  HALYARD_ASSIGN(const Mapping mapping,
                 range.buffer.map(MapAccess::read_write, range.offset, range.length));
  return vm::make<vm::Buffer>(mapping.bytes(), std::make_shared<Mapping>(mapping),
                              /*writable=*/true);
}

// The bytes are shared, and must be aligned as kernels need.
Result<vm::Ref<BufferObject>> share(const hal::State& state, std::span<std::byte> bytes,
                                    const vm::Buffer& owner) {
  HALYARD_ASSIGN(const Buffer buffer, state.devices.front()->device.import_host_memory(
                                          bytes, std::const_pointer_cast<void>(owner.owner())));
  return vm::make<BufferObject>(buffer.range(0, bytes.size()));
}

Result<BufferAndStorage> allocate_buffer(hal::State& state, int32_t alignment, int64_t size) {
  // The pool promises no more alignment than a binding has.
  if (alignment < 0 || alignment > int32_t{hal::binding_alignment} || size < 0) {
    HALYARD_ASSIGN(vm::Ref<vm::Buffer> storage, vm::Buffer::allocate(size, alignment));
    HALYARD_ASSIGN(const auto bytes, storage->writable_range(0, size));
    HALYARD_ASSIGN(vm::Ref<BufferObject> buffer, share(state, bytes, *storage));
    return BufferAndStorage(std::move(buffer), std::move(storage));
  }
  HALYARD_ASSIGN(const Buffer bytes,
                 state.devices.front()->device.allocate(size, Memory::mappable));
  auto buffer = vm::make<BufferObject>(bytes.range(0, size));
  HALYARD_ASSIGN(vm::Ref<vm::Buffer> storage, storage_of(*buffer));
  return BufferAndStorage(std::move(buffer), std::move(storage));
}

Result<BufferAndStorage> allocate_copy(hal::State& state, int32_t alignment,
                                       const vm::Buffer& source, int64_t offset, int64_t length) {
  HALYARD_ASSIGN(const auto bytes, source.range(offset, length));
  HALYARD_ASSIGN(BufferAndStorage copy, allocate_buffer(state, alignment, length));
  HALYARD_TRY(std::get<0>(copy)->range.buffer.write(bytes));
  return copy;
}

// Constants are copied, because whoever gets a buffer may write to it.
Result<vm::Ref<BufferObject>> wrap_bytes(hal::State& state, const vm::Buffer& source,
                                         int64_t offset, int64_t length) {
  if (!source.writable()) {
    HALYARD_ASSIGN(BufferAndStorage copy, allocate_copy(state, 0, source, offset, length));
    return std::get<0>(std::move(copy));
  }
  HALYARD_ASSIGN(const auto bytes, source.writable_range(offset, length));
  if (reinterpret_cast<uintptr_t>(bytes.data()) % hal::binding_alignment != 0) {
    return Status(
        Code::invalid_argument,
        fmt::format("bytes that are not aligned to {} cannot be wrapped", hal::binding_alignment));
  }
  return share(state, bytes, source);
}

// There is only the processor to ask about, and a question with no answer is no error.
std::tuple<bool, int64_t> query_host(const vm::Buffer& category, const vm::Buffer& key) {
  const std::optional<bool> has =
      category.text() == "hal.cpu" ? hal::executables::host_has(key.text()) : std::nullopt;
  return {has.has_value(), has.value_or(false)};
}

}  // namespace

vm::ModulePtr create_module(const Device& host, TraceSink trace_sink) {
  const auto module = std::make_shared<vm::Module>(
      *hal::create_module({.devices = {host}, .trace_sink = std::move(trace_sink)}));
  module->name = module_name;
  module->version = 0;
  std::erase_if(module->exports, [](const vm::Export& each) {
    return each.name != "buffer.length" && each.name != "buffer.subspan" &&
           !each.name.starts_with("buffer_view.");
  });
  module->exports.insert(module->exports.end(),
                         {vm::native<allocate_buffer>("buffer.allocate", "0iI_rr"),
                          vm::native<allocate_copy>("buffer.allocate.initialized", "0irII_rr"),
                          vm::native<storage_of>("buffer.storage", "0r_r"),
                          vm::native<wrap_bytes>("buffer.wrap", "0rII_r"),
                          vm::native<query_host>("device.query.i64", "0rr_iI")});
  return module;
}

}  // namespace halyard::hal_inline
