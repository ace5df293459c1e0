// What the files that define the module's functions share.
#pragma once

#include "hal/assumed_signs.hpp"
#include "hal/interruption.hpp"
#include "hal/objects.hpp"
#include "hal/split_sites.hpp"
#include "halyard/program.hpp"
#include "vm/buffer.hpp"
#include "vm/machine.hpp"
#include "vm/native.hpp"

namespace halyard::hal {

using vm::native;
using vm::Ref;
using vm::Repeated;

// A program's calls, and those of its forks, use this at once. Only the functions of channels
// change it, and program/mutable_state.cpp makes calls that reach those take turns.
struct State final : vm::ModuleState {
  std::vector<Ref<DeviceObject>> devices;
  const DeviceObject* lead = nullptr;
  DriverPath driver_path;
  TraceSink trace_sink;
  Interruption interruption;
  SplitSites split_sites;
  AssumedSigns assumed_signs;
};

// Borrows two empty vectors from the running machine, which keeps their capacity between calls.
// The destructor empties them again, so that they keep no buffer alive.
class Scratch {
  struct Vectors final : vm::ModuleState {
    std::vector<Range> ranges;
    std::vector<Constant> constants;
  };

 public:
  Scratch() : Scratch(vectors_of(vm::Machine::current())) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    ranges.clear();
    constants.clear();
  }

  std::vector<Range>& ranges;
  std::vector<Constant>& constants;

 private:
  explicit Scratch(Vectors& vectors) : ranges(vectors.ranges), constants(vectors.constants) {}

  static Vectors& vectors_of(vm::Machine& machine) {
    if (!machine.scratch) [[unlikely]] {
      machine.scratch = std::make_unique<Vectors>();
    }
    return static_cast<Vectors&>(*machine.scratch);
  }
};

using ExportList = std::vector<vm::Export>;

ExportList buffer_exports();
ExportList channel_exports();
ExportList command_exports();
ExportList device_exports();
ExportList queue_exports();

// Whether one of the device's ids matches the glob.
bool answers_to(const Device& device, std::string_view pattern);

Result<Ref<ExecutableObject>> load_exports(const Device& device, const vm::Buffer& format,
                                           const vm::Buffer& data, const vm::Buffer* constants,
                                           const vm::Module* program = nullptr);

// Whether the module may choose among its kernels by the processor's features.
bool asks_about_processor(const vm::Module& module);

// `scratch` has the bindings already. This leaves in it just the arguments that the kernel takes.
Result<const Kernel*> choose_kernel(Scratch& scratch, const ExecutableObject& executable,
                                    uint64_t id, Repeated<uint32_t> constants);

Result<Pattern> make_pattern(uint64_t bits, uint32_t size);

}  // namespace halyard::hal
