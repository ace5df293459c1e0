// Programs from the IREE compiler (.vmfb files), and calls to them. Link Halyard::runtime.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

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
  reference,  // only in a signature: not a number, and nothing more is said
};

// Whether a call changes the bytes of an input that its caller can see.
enum class Writes : uint32_t {
  no,
  maybe,  // the input reaches code that Halyard cannot read, such as a native module
  yes,    // the function has a store to the input, though a call may not reach that store
};

// In ValueInfo::shape, an extent that is known only when the function is called.
inline constexpr int64_t dynamic_extent = -1;

// One input or result of a function, as far as its file says.
struct ValueInfo {
  // From `iree.abi.name`, or else "input0", "output0" and so on. A name can be any text, and two
  // inputs can have the same one.
  std::string name;
  ValueKind kind = ValueKind::reference;
  // For people: "tensor<?x4xf32>", "i32" or "!hal.buffer". Empty if the file does not say.
  std::string type{};
  // These two are for tensors, and are missing if the file does not say.
  std::optional<Element> element{};
  std::optional<std::vector<int64_t>> shape{};

  // The rest is for inputs.
  Writes written = Writes::no;
  // Whether a call copies this input to protect it, a copy that Value::donate saves.
  bool is_copied = false;
  // The index of the result that is stored in this input, from `iree.abi.output`.
  std::optional<uint32_t> storage_for{};
};

// What a function takes and gives. Fences are not among the inputs.
struct Signature {
  std::string name;
  std::string text{};  // as Function::signature gives it
  bool takes_fences = false;
  std::vector<ValueInfo> inputs{};
  std::vector<ValueInfo> results{};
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
  // A call that is given the list waits for the tensors in it. This waits until they are placed.
  static Result<Value> list(List<Value> items);
  // An input whose memory the call may reuse, which saves the copy that would protect it. Once a
  // call has accepted the input, the tensor must not be used again, and calls, reads and copies
  // refuse it. The call still makes its copy if an unfinished call reads the tensor, if its memory
  // is imported, or if it shares its bytes with a program's state, a list, an input or a result.
  static Value donate(const Tensor& tensor);
  // An input that stands for an application's array, as in a binding for another language. No call
  // changes it, and one that is meant to write there is refused. Its bytes must be ready when the
  // call is made, and no list can hold it. `is_copy` says that nothing else will use the tensor,
  // which saves copying it again.
  static Value host_array(const Tensor& tensor, bool is_copy = false);

  ValueKind kind() const;
  // The type as programs name it, such as "i32", "hal.buffer_view", "vm.list" or "null". The text
  // is valid as long as this value.
  std::string_view type_name() const;
  // Each of these is an error for a value of another kind.
  Result<int64_t> integer() const;
  Result<double> real() const;
  Result<Tensor> tensor() const;
  Result<Range> buffer() const;
  // The items of a list, as they are now. No call that has the list may be running.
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
  // Waits for `done`, and gives the results.
  Result<std::vector<Value>> wait(Deadline deadline = {}) const;
  // Gives one result at once, even before the function has started. The tensor carries `done`, so
  // it can go straight into another call, of any program. If this call fails, that one fails too.
  // The signature must show the result as a tensor.
  Result<Tensor> tensor(size_t index = 0) const;
  // The same for all results.
  Result<std::vector<Tensor>> tensors() const;
  // Waits only for the function to return. A function that was compiled to take fences returns
  // while the device works. Tensors among these results carry `done`, but whatever uses the bytes
  // of a buffer or a list has to wait for `done` itself.
  Result<std::vector<Value>> pending_results(Deadline deadline = {}) const;
};

// An exported function, which keeps its program loaded. Any thread may call it, in either way.
//
// Calls that use a program's mutable state run one at a time, in the order in which they are made.
// Calls of stateless functions from different threads run at once. docs/programs.md has the rules.
//
// An input that the signature shows as a tensor never changes, unless it has `iree.abi.output`:
// the call copies it if the compiled code works in place. The same holds for the tensors in an
// input that it shows as a list. Any other input, as in a file from PyTorch, receives the writes.
class HALYARD_API Function : public detail::Handle<const detail::FunctionState> {
 public:
  std::string_view name() const;
  // "@main(%input0: tensor<?x4xf32>) -> (%output0: i32)", as far as the file says.
  std::string_view signature() const;
  // The name, type and shape of each input and result. It is valid as long as the function.
  const Signature& describe() const;
  // The type of each number, and `reference` for anything else. Fences are not among the inputs.
  std::span<const ValueKind> inputs() const;
  std::span<const ValueKind> results() const;
  // True if the function neither reads nor changes anything in the program that a call can change.
  bool is_stateless() const;

  // Runs on this thread, and returns once the results are complete.
  Result<std::vector<Value>> call(List<Value> inputs = {}) const;
  // Starts a call, and does not wait for it. The bytes of a Tensor are not used until `wait` and
  // the tensor's own fence are reached. Later calls of the program may wait for those too, so they
  // must not depend on a later call. If one fails, the call ends and the state stays as it was.
  //
  // This pauses only while over a thousand of the program's calls have yet to run. A pause ends by
  // itself if those calls make no progress, so it cannot deadlock.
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
  // Reads the rest of an open file or pipe, such as standard input, and leaves the descriptor open.
  // `name` is what errors call the module. A pipe is read at once in either mode.
  static Result<Module> from_descriptor(int descriptor, ModuleMode mode, std::string_view name);
  // The bytes are copied.
  static Result<Module> from_bytes(std::span<const std::byte> bytes);
  // A library that was written against halyard/module.h, for ProgramOptions::dependencies. `entry`
  // is the function that it exports, and empty means halyard_module_entry.
  static Result<Module> open_native(const std::filesystem::path& path, std::string_view entry = {},
                                    const std::map<std::string, std::string>& options = {});

  // Describes the functions that Program::functions would give. This opens no device and runs none
  // of the file's code.
  Result<std::vector<Signature>> signatures() const;
};

// A sink runs inside a call, on that call's thread, and may not call the same program or a fork of
// it. The sinks of a program and its forks run one at a time. An error or an exception ends the
// call. A sink may keep the tensors, but the program may reuse their bytes later.
using TraceSink = std::function<Status(std::string_view key, std::span<const Tensor> tensors)>;
using InstructionSink = std::function<Status(std::string_view line)>;

struct ProgramOptions {
  std::vector<Device> devices{};       // none means the default, if the program needs a device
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
  // Runs on a call's thread before each wait for a device, and now and then during the wait unless
  // every device has DeviceInfo::waiters_run_work. An error ends the call. Calls that run at once
  // also run this at once, so it must be thread-safe.
  std::function<Status()> interrupt_check{};
};

// A module that is ready to run: its kernels and constants on the devices, and its globals.
class HALYARD_API Program : public detail::Handle<detail::ProgramState> {
 public:
  std::span<const Device> devices() const;
  // The best place for inputs, though any of the program's devices will do. Empty if there is no
  // device.
  Device lead_device() const;
  // False if, once a call is complete, only its results can still refer to the bytes of its inputs.
  bool may_keep_inputs() const;
  // How many assertions, such as check.expect_eq, have run in this program and its forks.
  uint64_t assertion_count() const;
  // The exported functions in the file's order, without the compiler's own: those that start with
  // __ or hold a $.
  std::vector<Function> functions() const;
  // With no name, this gives the program's only function.
  Result<Function> function(std::string_view name = {}) const;

  // True if every function is stateless, so that one Program serves any number of threads.
  bool is_stateless() const;
  // Makes a second instance, whose state starts as a copy of this one's after all calls made so
  // far. It waits for those calls. The two instances share kernels, weights and whatever the
  // initialiser derived from them, and either may outlive the other. State that cannot be copied,
  // such as a native module's or a channel, gives Code::unsupported with the cause.
  Result<Program> fork() const;
};

// Whether a program of these modules, in any order, sends work to devices. If it does not, there is
// no need to open any for ProgramOptions::devices. Empty handles are ignored.
HALYARD_API bool needs_devices(List<Module> modules);
// The error that load_program would give for the options' choice of devices. It opens none.
HALYARD_API Status check_device_options(const ProgramOptions& options);

HALYARD_API Result<Program> load_program(const Module& module, const ProgramOptions& options = {});
HALYARD_API Result<Program> load_program(const std::filesystem::path& path,
                                         const ProgramOptions& options = {});

}  // namespace halyard
