// The functions with which a program chooses its devices and prepares them.
#include <fnmatch.h>

#include <algorithm>

#include "executables/kernel_guard.hpp"
#include "hal/exports.hpp"
#include "support/text.hpp"

namespace halyard::hal {
namespace {

uint32_t count_devices(State& state) { return state.devices.size(); }

Ref<DeviceObject> get_device(State& state, uint32_t index) {
  return index < state.devices.size() ? state.devices[index] : nullptr;
}

Ref<AllocatorObject> get_allocator(const DeviceObject& device) { return device.allocator; }

std::optional<int64_t> answer(const Device& device, std::string_view category,
                              std::string_view key) {
  const DeviceInfo& info = device.info();
  if (category == "hal.device.id") {
    return answers_to(device, key);
  }
  if (category == "hal.device" && key == "concurrency") {
    return std::ranges::count_if(info.queues, &QueueInfo::dispatch);
  }
  if (category == "hal.dispatch" && key == "concurrency" && info.concurrency > 0) {
    return info.concurrency;
  }
  return executables::answer_query(device, category, key);
}

std::tuple<bool, int64_t> query(const DeviceObject& device, const vm::Buffer& category,
                                const vm::Buffer& key) {
  const std::optional<int64_t> value =
      answer(device.loader_of(key.text()), category.text(), key.text());
  return {value.has_value(), value.value_or(0)};
}

Result<uint64_t> find_kernel(const ExecutableObject& executable, const vm::Buffer& name) {
  HALYARD_ASSIGN(const uint64_t index, executable.exports.find(name.text()));
  return index;
}

Result<Ref<FileObject>> file_from_memory(const DeviceObject&, uint64_t /*affinity*/,
                                         uint32_t access, const vm::Buffer& source, int64_t offset,
                                         int64_t length, uint32_t /*flags*/) {
  constexpr uint32_t write_access = 0x2;
  if ((access & write_access) != 0) {
    HALYARD_ASSIGN(const auto bytes, source.writable_range(offset, length));
    return vm::make<FileObject>(
        File::from_memory(bytes, std::const_pointer_cast<void>(source.owner())));
  }
  HALYARD_ASSIGN(const auto bytes, source.range(offset, length));
  return vm::make<FileObject>(File::from_constant_memory(bytes, source.owner()));
}

// Loading the program has checked the features of its kernels, unless it chooses them itself.
Result<Ref<ExecutableObject>> create_executable(State& state, const DeviceObject& device,
                                                uint64_t /*affinity*/, const vm::Buffer& format,
                                                const vm::Buffer& data,
                                                const vm::Buffer* constants) {
  const std::vector<vm::CallSite> stack = vm::Machine::current().call_stack();
  const executables::KernelGuardScope scope(
      {.catches_illegal_instructions = stack.empty() || asks_about_processor(*stack[0].module)});
  HALYARD_ASSIGN(Ref<ExecutableObject> executable,
                 load_exports(device.loader_of(format.text()), format, data, constants,
                              stack.empty() ? nullptr : stack[0].module));
  state.assumed_signs.add(executable->exports);
  return executable;
}

}  // namespace

bool asks_about_processor(const vm::Module& module) {
  return module.bytecode && std::ranges::any_of(module.bytecode->rodata, [](const auto& constant) {
           return constant->text() == "hal.cpu";
         });
}

Result<Ref<ExecutableObject>> load_exports(const Device& device, const vm::Buffer& format,
                                           const vm::Buffer& data, const vm::Buffer* constants,
                                           const vm::Module* program) {
  const auto bytes = constants != nullptr ? constants->bytes() : std::span<const std::byte>();
  if (bytes.size() % sizeof(uint32_t) != 0) {
    return invalid("an executable's constants are 4 bytes each, but {} were given", bytes.size());
  }
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words)).begin());
  HALYARD_ASSIGN(auto exports,
                 executables::Exports::load(device, format.text(), data.bytes(), words, program));
  return vm::make<ExecutableObject>(std::move(exports));
}

bool answers_to(const Device& device, std::string_view pattern) {
  const auto matches = [glob = std::string(pattern)](const std::string& id) {
    return ::fnmatch(glob.c_str(), id.c_str(), 0) == 0;
  };
  return std::ranges::any_of(executables::device_ids(device), matches);
}

ExportList device_exports() {
  return {
      native<get_allocator>("device.allocator", "0r_r"),
      native<query>("device.query.i64", "0rrr_iI"),
      native<count_devices>("devices.count", "0v_i"),
      native<get_device>("devices.get", "0i_r"),
      native<file_from_memory>("ex.file.from_memory", "0rIirIIi_r"),
      native<create_executable>("executable.create", "0rIrrr_r"),
      native<find_kernel>("executable.lookup.function", "0rr_I"),
  };
}

}  // namespace halyard::hal
