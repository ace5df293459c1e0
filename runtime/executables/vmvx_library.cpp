#include "executables/vmvx_library.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "executables/cpu_library.hpp"
#include "halyard/kernel.h"
#include "support/error.hpp"
#include "support/text.hpp"
#include "vm/buffer.hpp"
#include "vm/context.hpp"
#include "vm/list.hpp"
#include "vmvx/module.hpp"

namespace halyard::runtime::executables {
namespace {

// Local memory, constants and bindings, and then the id, size and count of workgroups.
constexpr std::string_view kernel_signature = "0rrriiiiiiiii_v";
constexpr uint64_t max_arguments = 255;
constexpr uint64_t max_local_memory = uint64_t{1} << 28;

using ContextPtr = std::unique_ptr<vm::Context>;

// A context runs one call at a time, so each thread that runs workgroups borrows its own.
class ContextPool {
 public:
  ContextPool(vm::ModulePtr module, std::vector<uint32_t> constants)
      : module_(std::move(module)), constants_(std::move(constants)) {}

  Result<ContextPtr> take() {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      ContextPtr context = std::move(idle_.back());
      idle_.pop_back();
      return context;
    }
    HALYARD_ASSIGN(ContextPtr context, vm::Context::create({vmvx::create_module(), module_}));
    if (const auto setter = context->find(module_->name, "__set_constants"); setter.ok()) {
      const vm::Value bytes = vm::make<vm::Buffer>(std::as_bytes(std::span(constants_)), nullptr);
      HALYARD_TRY(context->call(*setter, {&bytes, 1}, {}));
    }
    return context;
  }

  void give_back(ContextPtr context) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(context));
  }

 private:
  vm::ModulePtr module_;
  std::vector<uint32_t> constants_;
  std::mutex mutex_;
  std::vector<ContextPtr> idle_;
};

struct BytecodeKernel : hy_host_kernel {
  const hy_host* host;
  ContextPool* contexts;
  const vm::Module* module;
  const vm::Export* function;
  int64_t local_memory;
};

// Each buffer over the dispatch's memory holds the `loan`.
Status call_for_workgroups(const BytecodeKernel& kernel, vm::Context& context,
                           const hy_kernel_call& call, uint64_t first, uint64_t end,
                           const std::shared_ptr<const void>& loan) {
  HALYARD_ASSIGN(const vm::Function function,
                 context.find(kernel.module->name, kernel.function->name));
  const auto bindings = vm::make<vm::List>();
  for (uint32_t i = 0; i < call.binding_count; ++i) {
    const std::span bytes(static_cast<const std::byte*>(call.bindings[i]), call.binding_lengths[i]);
    HALYARD_TRY(bindings->append(vm::make<vm::Buffer>(bytes, loan, /*writable=*/true)));
  }
  std::array<vm::Value, 12> arguments;
  HALYARD_ASSIGN(arguments[0], vm::Buffer::allocate(kernel.local_memory));
  arguments[1] =
      vm::make<vm::Buffer>(std::as_bytes(std::span(call.constants, call.constant_count)), loan);
  arguments[2] = bindings;
  for (size_t axis = 0; axis < 3; ++axis) {
    arguments[6 + axis] = int32_t{1};
    arguments[9 + axis] = static_cast<int32_t>(call.workgroup_count[axis]);
  }
  for (uint64_t index = first; index < end; ++index) {
    const uint64_t row = index / call.workgroup_count[0];
    const std::array id = {index % call.workgroup_count[0], row % call.workgroup_count[1],
                           row / call.workgroup_count[1]};
    for (size_t axis = 0; axis < 3; ++axis) {
      arguments[3 + axis] = static_cast<int32_t>(id[axis]);
    }
    if (const Status status = context.call(function, arguments, {}); !status.ok()) {
      return status.with_context(fmt::format("workgroup {},{},{}", id[0], id[1], id[2]));
    }
  }
  return {};
}

hy_status run_bytecode(const hy_host_kernel* self, const hy_kernel_call* call, uint64_t first,
                       uint64_t end, uint32_t /*worker*/) {
  const auto& kernel = *static_cast<const BytecodeKernel*>(self);
  const Status status = detail::guarded("the kernel", [&]() -> Status {
    HALYARD_ASSIGN(ContextPtr context, kernel.contexts->take());
    const std::shared_ptr<const void> loan = std::make_shared<char>();
    HALYARD_TRY(call_for_workgroups(kernel, *context, *call, first, end, loan));
    // Such a context must not run again, since the memory is lent only for this dispatch.
    if (loan.use_count() > 1) {
      return {Code::failed_precondition, "it kept one of its arguments in a global"};
    }
    kernel.contexts->give_back(std::move(context));
    return {};
  });
  if (status.ok()) {
    return HY_OK;
  }
  return kernel.host->error(static_cast<uint32_t>(status.code()), "the kernel '%s' failed: %s",
                            kernel.function->name.c_str(), status.message().c_str());
}

// The compiler leaves out those that are 0.
Result<uint32_t> read_attribute(const vm::Export& function, const char* key, uint64_t max) {
  const auto found = function.attributes.find(key);
  if (found == function.attributes.end()) {
    return 0U;
  }
  const Result<uint64_t> number = parse_integer(found->second, 0, max);
  HALYARD_TRY(number.status().with_context(fmt::format("the {} of '{}'", key, function.name)));
  return static_cast<uint32_t>(*number);
}

// It must not move, since its parts point to each other.
struct BytecodeExecutable {
  BytecodeExecutable(const vm::ModulePtr& module, std::vector<uint32_t> constants)
      : contexts(module, std::move(constants)) {}

  ContextPool contexts;
  std::deque<BytecodeKernel> kernels;
  std::vector<hy_entry> entries;
};

Status add_kernel(const hy_host& host, const vm::Module& module, const vm::Export& function,
                  BytecodeExecutable& executable) {
  if (function.signature != kernel_signature) {
    return invalid("the function '{}' is {}, but a kernel is {}", function.name,
                   vm::describe_signature(function.signature),
                   vm::describe_signature(kernel_signature));
  }
  HALYARD_ASSIGN(const uint32_t bindings, read_attribute(function, "binding_count", max_arguments));
  HALYARD_ASSIGN(const uint32_t constants,
                 read_attribute(function, "constant_count", max_arguments));
  HALYARD_ASSIGN(const uint32_t local_memory,
                 read_attribute(function, "local_memory", max_local_memory));
  executable.kernels.push_back({{.size = sizeof(hy_host_kernel), .run = run_bytecode},
                                &host,
                                &executable.contexts,
                                &module,
                                &function,
                                local_memory});
  executable.entries.push_back(
      {.size = sizeof(hy_entry),
       .binding_count = bindings,
       .constant_count = constants,
       .workgroup_size = {1, 1, 1},
       .name = function.name.c_str(),
       .handle = static_cast<hy_host_kernel*>(&executable.kernels.back())});
  return {};
}

}  // namespace

Result<HostExecutable> load_vmvx_library(const hy_host& host, const hy_executable_source& source) {
  HALYARD_ASSIGN(const vm::ModulePtr module,
                 vm::load_module({static_cast<const std::byte*>(source.data), source.length}, {}));
  HALYARD_ASSIGN(std::vector<uint32_t> constants, read_constants(source, 0));
  const auto executable = std::make_shared<BytecodeExecutable>(module, std::move(constants));
  for (const vm::Export& function : module->exports) {
    if (!function.name.starts_with("__")) {
      HALYARD_TRY(add_kernel(host, *module, function, *executable));
    }
  }
  // So that a missing import is found now, rather than by the first dispatch.
  HALYARD_ASSIGN(ContextPtr context, executable->contexts.take());
  executable->contexts.give_back(std::move(context));
  return HostExecutable{executable->entries, executable};
}

}  // namespace halyard::runtime::executables
