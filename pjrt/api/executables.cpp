// Compiling and running.
#include <algorithm>
#include <atomic>

#include "api/table.hpp"
#include "computation.hpp"
#include "graph/bytecode.hpp"
#include "graph/vhlo.hpp"

namespace halyard::pjrt {
namespace {

struct Compiled {
  Compiled(DeviceHandle* device, Graph graph, std::string assignment)
      : device(device),
        assignment(std::move(assignment)),
        computation(device->shared_from_this(), std::move(graph)) {
    for (const ArrayType& type : computation.result_types()) {
      result_scalars.push_back(type.scalar->pjrt_code);
      result_ranks.push_back(type.shape.size());
      result_extents.insert(result_extents.end(), type.shape.begin(), type.shape.end());
    }
  }

  DeviceHandle* const device;
  const std::string assignment;  // a DeviceAssignmentProto
  const Computation computation;
  std::vector<uint32_t> result_scalars;
  std::vector<size_t> result_ranks;
  Integers result_extents;
};

uint64_t read_varint(Cursor& cursor) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = cursor.byte();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) {
      break;
    }
  }
  return value;
}

// The occurrences of a field of a protobuf that holds bytes or a message.
std::vector<std::span<const std::byte>> fields_of(std::span<const std::byte> message,
                                                  uint64_t field) {
  enum WireType { varint = 0, fixed64 = 1, delimited = 2 };
  std::vector<std::span<const std::byte>> found;
  for (Cursor cursor(message); !cursor.at_end();) {
    const uint64_t tag = read_varint(cursor);
    if (tag % 8 == varint) {
      read_varint(cursor);
    } else if (tag % 8 != delimited) {
      cursor.take(tag % 8 == fixed64 ? 8 : 4);
    } else if (const std::span bytes = cursor.take(read_varint(cursor)); tag / 8 == field) {
      found.push_back(bytes);
    }
  }
  return found;
}

std::shared_ptr<const Compiled> compile(const c::Client_Compile_Args& args) {
  enum Field { build_options = 3, device_assignment = 9, computation_devices = 3, device_ids = 1 };
  std::string assignment;
  std::vector<int64_t> ids;
  const auto options = std::as_bytes(std::span(args.compile_options, args.compile_options_size));
  for (const std::span build : fields_of(options, build_options)) {
    for (const std::span each : fields_of(build, device_assignment)) {
      assignment.assign(reinterpret_cast<const char*>(each.data()), each.size());
      for (const std::span partition : fields_of(each, computation_devices)) {
        for (const std::span packed : fields_of(partition, device_ids)) {
          for (Cursor cursor(packed); !cursor.at_end();) {
            ids.push_back(static_cast<int64_t>(read_varint(cursor)));
          }
        }
      }
    }
  }
  if (ids.size() > 1) {
    fail(Code::unsupported,
         "Halyard does not support a computation that is sharded or replicated over {} devices; "
         "put its arrays on one",
         ids.size());
  }
  if (std::string_view(args.program->format, args.program->format_size) != "mlir") {
    fail(Code::unsupported, "Halyard takes programs as StableHLO, and not as HLO");
  }
  if (ids.empty()) {
    assignment.assign("\x08\x01\x10\x01\x1a\x03\x0a\x01\x00", 9);  // one replica, on device 0
  }
  return std::make_shared<const Compiled>(
      args.client->device(ids.empty() ? 0 : ids[0]),
      read_vhlo(std::as_bytes(std::span(args.program->code, args.program->code_size))), assignment);
}

}  // namespace

// It serves for both an executable and a loaded one.
struct ExecutableHandle {
  std::shared_ptr<const Compiled> compiled;
  std::atomic<bool> is_deleted = false;
};

namespace {

// A donated buffer is deleted only once the call has been accepted.
void execute(const c::LoadedExecutable_Execute_Args& args) {
  const Computation& computation = args.executable->compiled->computation;
  if (args.executable->is_deleted) {
    fail(Code::invalid_argument, "the executable has been deleted");
  }
  if (args.num_devices != 1 || args.options->num_send_ops + args.options->num_recv_ops != 0) {
    fail(Code::unsupported, "Halyard runs a call on one device, with no callbacks to the host");
  }
  const std::span buffers(args.argument_lists[0], args.num_args);
  const std::span kept(args.options->non_donatable_input_indices,
                       args.options->num_non_donatable_input_indices);
  std::vector<ArrayPtr> arguments;
  arguments.reserve(buffers.size());
  for (const BufferHandle* buffer : buffers) {
    arguments.push_back(buffer->get());
  }
  computation.check(arguments);

  std::vector<size_t> donated;
  Computation::Outcome outcome;
  try {
    for (const size_t index : computation.donated_arguments()) {
      if (std::ranges::count(kept, static_cast<int64_t>(index)) == 0 &&
          !buffers[index]->is_deleted()) {
        buffers[index]->take();
        donated.push_back(index);
      }
    }
    outcome = computation.run(arguments);
  } catch (...) {
    for (const size_t index : donated) {
      buffers[index]->reset(arguments[index]);
    }
    throw;
  }
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    args.output_lists[0][i] = new BufferHandle(std::move(outcome.results[i]));
  }
  if (args.device_complete_events != nullptr) {
    args.device_complete_events[0] = new EventHandle{std::move(outcome.done)};
  }
}

}  // namespace

void define_executable_functions(Table& table) {
  PJRT_FUNCTION(Client_Compile) { args.executable = new ExecutableHandle{compile(args)}; };
  PJRT_FUNCTION(LoadedExecutable_Execute) { execute(args); };
  PJRT_FUNCTION(LoadedExecutable_Destroy) { delete args.executable; };
  PJRT_FUNCTION(LoadedExecutable_Delete) { args.executable->is_deleted = true; };
  PJRT_FUNCTION(LoadedExecutable_IsDeleted) { args.is_deleted = args.executable->is_deleted; };
  PJRT_FUNCTION(LoadedExecutable_GetExecutable) {
    args.executable = new ExecutableHandle{args.loaded_executable->compiled};
  };
  PJRT_FUNCTION(LoadedExecutable_AddressableDevices) {
    args.addressable_devices = &args.executable->compiled->device;
    args.num_addressable_devices = 1;
  };
  PJRT_FUNCTION(LoadedExecutable_AddressableDeviceLogicalIds) {
    static constexpr c::LogicalDeviceIds only{0, 0};
    args.addressable_device_logical_ids = &only;
    args.num_addressable_device_logical_ids = 1;
  };
  PJRT_FUNCTION(LoadedExecutable_GetDeviceAssignment) {
    give_text(args.executable->compiled->assignment, args.serialized_bytes,
              args.serialized_bytes_size);
    args.serialized_device_assignment = new ExecutableHandle{args.executable->compiled};
    args.serialized_device_assignment_deleter = [](void* owner) {
      delete static_cast<ExecutableHandle*>(owner);
    };
  };
  PJRT_FUNCTION(Executable_Destroy) { delete args.executable; };
  PJRT_FUNCTION(Executable_Name) {
    give_text(args.executable->compiled->computation.name(), args.executable_name,
              args.executable_name_size);
  };
  PJRT_FUNCTION(Executable_NumReplicas) { args.num_replicas = 1; };
  PJRT_FUNCTION(Executable_NumPartitions) { args.num_partitions = 1; };
  PJRT_FUNCTION(Executable_SizeOfGeneratedCodeInBytes) { args.size_in_bytes = -1; };  // unknown
  PJRT_FUNCTION(Executable_NumOutputs) {
    args.num_outputs = args.executable->compiled->result_ranks.size();
  };
  PJRT_FUNCTION(Executable_OutputElementTypes) {
    give_list(args.executable->compiled->result_scalars, args.output_types, args.num_output_types);
  };
  PJRT_FUNCTION(Executable_OutputDimensions) {
    give_list(args.executable->compiled->result_ranks, args.dim_sizes, args.num_outputs);
    args.dims = args.executable->compiled->result_extents.data();
  };
}

}  // namespace halyard::pjrt
