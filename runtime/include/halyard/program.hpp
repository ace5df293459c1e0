// Programs from the IREE compiler (.vmfb files), and calls to them. Link Halyard::runtime.
#pragma once

#include <map>

#include "halyard/device.hpp"
#include "halyard/parameters.hpp"
#include "halyard/tensor.hpp"

namespace halyard {

namespace detail {
struct ModuleState;
class ProgramState;
struct FunctionState;
struct CallState;
}  // namespace detail

enum class ValueKind : uint32_t {
  null,
  i32,
  i64,
  f32,
  f64,
  tensor,
  buffer,
  list,
  object,     // a result of any other type, which can be passed back
  reference,  // only in a function's signature, for anything that is not a number
};

// An argument or a result.
class HALYARD_API Value {
 public:
  Value() = default;
  template <std::integral T>
  Value(T number)
      : kind_(sizeof(T) <= 4 ? ValueKind::i32 : ValueKind::i64),
        integer_(static_cast<int64_t>(number)) {}
  Value(float number) : kind_(ValueKind::f32), real_(number) {}
  Value(double number) : kind_(ValueKind::f64), real_(number) {}
  Value(const Tensor& tensor);
  // Bytes with no shape, such as the storage for a result. The rules of Tensor::wrap apply.
  Value(const Range& range);
  Value(const Buffer& buffer) : Value(Range(buffer)) {}
  static Result<Value> list(List<Value> items);
  // An input that stands for an application's array, as in a binding for another language. No call
  // changes it, and one that is meant to write there is refused. Its bytes must be ready when the
  // call is made, and no list can hold it. `is_copy` says that nothing else will use the tensor,
  // which saves copying it again.
  static Value host_array(const Tensor& tensor, bool is_copy = false);

  ValueKind kind() const;
  // Each is an error for a value of another kind.
  Result<int64_t> integer() const;
  Result<double> real() const;
  Result<Tensor> tensor() const;
  Result<Range> buffer() const;
  // Those of a list, as they are now. No call that has the list may be running.
  Result<std::vector<Value>> items() const;

 private:
  friend struct detail::RuntimeAccess;
  ValueKind kind_ = ValueKind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::shared_ptr<const void> object_;
};

// A call that may not have finished. Dropping the handle does not cancel it.
class HALYARD_API Call : public detail::Handle<detail::CallState> {
 public:
  // Reached once the results and the program's new state are complete. It fails if the call does.
  Fence done() const;
  // Waits for that, and gives the results.
  Result<std::vector<Value>> wait(Deadline deadline = {}) const;
  // Waits only for the function to return. One that was compiled to take fences returns while the
  // device works, so whatever uses the bytes of these results has to wait for done().
  Result<std::vector<Value>> pending_results(Deadline deadline = {}) const;
};

// An exported function, which keeps its program loaded. The calls of one program run one at a
// time, in the order in which they are made. Both ways to call suit every function.
//
// An input that the signature shows as a tensor never changes, unless it has `iree.abi.output`:
// the call copies it if the compiled code works in place. The same holds for the tensors in an
// input that it shows as a list. Any other input, as in a file from PyTorch, receives the writes.
class HALYARD_API Function : public detail::Handle<const detail::FunctionState> {
 public:
  std::string_view name() const;
  // "@main(%input0: tensor<?x4xf32>) -> (%output0: i32)", as far as the file says.
  std::string_view signature() const;
  // The type of each number, and `reference` for anything else. Fences are not among the inputs.
  std::span<const ValueKind> inputs() const;
  std::span<const ValueKind> results() const;

  // Runs on this thread, and returns once the results are complete.
  Result<std::vector<Value>> call(List<Value> inputs = {}) const;
  // Never blocks. The bytes of a Tensor are not used until `wait` is reached. Later calls
  // of the program may wait for it too, so it must not depend on them. Failing it ends the call,
  // and leaves the program's state as it was.
  Result<Call> call_async(List<Value> inputs = {}, const Fence& wait = {}) const;
};

enum class ModuleMode : uint32_t {
  preload,  // reads the whole file at once
  mmap,     // maps it, so it must not change while it is in use
};

// A file that has been read and verified. Any number of programs can share one. It holds native
// code, and is trusted like any library.
class HALYARD_API Module : public detail::Handle<const detail::ModuleState> {
 public:
  static Result<Module> open(const std::filesystem::path& path,
                             ModuleMode mode = ModuleMode::preload);
  // The bytes are copied.
  static Result<Module> from_bytes(std::span<const std::byte> bytes);
  // A library that was written against halyard/module.h, for ProgramOptions::dependencies. `entry`
  // is the function that it exports, and empty means halyard_module_entry.
  static Result<Module> open_native(const std::filesystem::path& path, std::string_view entry = {},
                                    const std::map<std::string, std::string>& options = {});
};

// Sinks run inside a call, on its thread, and may not call the same program. An error or an
// exception ends the call. The tensors may be kept, but the program may reuse their bytes later.
using TraceSink = std::function<Status(std::string_view key, std::span<const Tensor> tensors)>;
using InstructionSink = std::function<Status(std::string_view line)>;

struct ProgramOptions {
  std::vector<Device> devices{};       // none means local-task, if the program needs a device
  std::vector<Module> dependencies{};  // the modules that it imports
  TraceSink trace_sink{};              // for tensors that it traces; empty means standard error
  InstructionSink instruction_sink{};  // gets a line for each instruction that runs
  // Libraries that provide the imports of CPU kernels. The last one is asked first.
  std::vector<std::filesystem::path> executable_plugins{};
  std::vector<ScopedParameters> parameters{};
  ProgressSink progress_sink{};  // for the parameters that it loads
  // In place of `devices`: these are opened as one DeviceGroup, if the program needs a device.
  std::vector<std::string> device_uris{};
  DriverPath driver_path{};
  // The index of the device that holds inputs, computed tensors and what the devices share. With
  // none it is the first, but results stay where the program puts them.
  std::optional<uint32_t> lead_device{};
  // Runs as a sink does, now and then during a call: before each wait for a device, and
  // during one unless all the devices are local-task or local-sync.
  std::function<Status()> interrupt_check{};
};

// A module that is ready to run: its kernels and constants on the devices, and its globals.
class HALYARD_API Program : public detail::Handle<detail::ProgramState> {
 public:
  std::span<const Device> devices() const;
  // The best place for inputs, though any of those will do. Empty if there is no device.
  Device lead_device() const;
  // False if, once a call is complete, only its results can still refer to the bytes of its inputs.
  bool may_keep_inputs() const;
  // In the file's order, without the compiler's own: those that start with __ or hold a $.
  std::vector<Function> functions() const;
  // With no name, the only one there is.
  Result<Function> function(std::string_view name = {}) const;
};

HALYARD_API Result<Program> load_program(const Module& module, const ProgramOptions& options = {});
HALYARD_API Result<Program> load_program(const std::filesystem::path& path,
                                         const ProgramOptions& options = {});

}  // namespace halyard
