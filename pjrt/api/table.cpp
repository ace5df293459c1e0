// The plugin's entry, its errors and its events.
#include "api/table.hpp"

#include "graph/vhlo.hpp"

namespace halyard::pjrt {

struct ErrorHandle {
  const c::Error_FunctionTable* vtable;
  c::Error_Code code;
  std::string message;
};

namespace {

c::Error_Code pjrt_code_of(Code code) {
  switch (code) {
    case Code::invalid_argument:
      return c::Error_Code_INVALID_ARGUMENT;
    case Code::not_found:
      return c::Error_Code_NOT_FOUND;
    case Code::out_of_range:
      return c::Error_Code_OUT_OF_RANGE;
    case Code::out_of_memory:
      return c::Error_Code_RESOURCE_EXHAUSTED;
    case Code::unsupported:
      return c::Error_Code_UNIMPLEMENTED;
    case Code::unavailable:
    case Code::device_lost:
      return c::Error_Code_UNAVAILABLE;
    case Code::failed_precondition:
      return c::Error_Code_FAILED_PRECONDITION;
    case Code::deadline_exceeded:
      return c::Error_Code_DEADLINE_EXCEEDED;
    case Code::cancelled:
      return c::Error_Code_CANCELLED;
    case Code::aborted:
      return c::Error_Code_ABORTED;
    default:
      return c::Error_Code_INTERNAL;
  }
}

void destroy_error(ErrorHandle* error);

constexpr c::Error_FunctionTable error_functions = {
    sizeof(c::Error_FunctionTable),
    sizeof(void*),
    nullptr,
    destroy_error,
    [](const ErrorHandle* error, const char** text, size_t* size) {
      give_text(error->message, *text, *size);
    },
    [](const ErrorHandle* error) { return error->code; },
    [](const ErrorHandle* /*error*/, void (* /*visit*/)(), void* /*context*/) {}};

// Its text is short enough to need no allocation.
ErrorHandle* unallocated_error() {
  static ErrorHandle error{&error_functions, c::Error_Code_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

void destroy_error(ErrorHandle* error) {
  if (error != unallocated_error()) {
    delete error;
  }
}

void define_plugin_functions(Table& table) {
  PJRT_FUNCTION(Error_Destroy) { destroy_error(args.error); };
  PJRT_FUNCTION(Error_Message) { give_text(args.error->message, args.message, args.message_size); };
  PJRT_FUNCTION(Error_GetCode) { args.code = args.error->code; };
  PJRT_FUNCTION(Error_ForEachPayload){};
  PJRT_FUNCTION(Plugin_Initialize){};
  PJRT_FUNCTION(Plugin_Attributes) {
    static constexpr std::string_view name = "stablehlo_current_version";
    static constexpr c::NamedValue version{.struct_size = sizeof(c::NamedValue),
                                           .name = name.data(),
                                           .name_size = name.size(),
                                           .type = c::NamedValue_kInt64List,
                                           .int64_array_value = stablehlo_version.data(),
                                           .value_size = stablehlo_version.size()};
    args.attributes = &version;
    args.num_attributes = 1;
  };
}

void define_event_functions(Table& table) {
  PJRT_FUNCTION(Event_Destroy) { delete args.event; };
  PJRT_FUNCTION(Event_IsReady) {
    const Result<bool> is_reached = args.event->fence.query();
    args.is_ready = !is_reached.ok() || *is_reached;
  };
  PJRT_FUNCTION(Event_Error) { args.event->fence.query().status().check(); };
  PJRT_FUNCTION(Event_Await) { args.event->fence.wait().check(); };
  // JAX may destroy the event in the callback, or before it.
  PJRT_FUNCTION(Event_OnReady) {
    const auto report = [callback = args.callback, context = args.user_arg](const Status& status) {
      callback(to_error(status), context);
    };
    const Fence fence = args.event->fence;
    if (const Result<bool> is_reached = fence.query(); !is_reached.ok() || *is_reached) {
      report(is_reached.status());
    } else {
      fence.on_done(report);
    }
  };
}

[[noreturn]] void refuse(std::string_view what) {
  fail(Code::unsupported, "Halyard does not support {}", what);
}

void define_refusals(Table& table) {
  PJRT_FUNCTION(Executable_GetCostAnalysis) { refuse("cost analysis"); };
  PJRT_FUNCTION(Executable_GetCompiledMemoryStats) { refuse("memory analysis"); };
  PJRT_FUNCTION(Executable_OptimizedProgram) { refuse("showing a compiled program as HLO"); };
  PJRT_FUNCTION(Executable_Serialize) {
    refuse("serialising an executable; it has its own cache");
  };
  PJRT_FUNCTION(Buffer_UnsafePointer) { refuse("taking the address of an array"); };
  PJRT_FUNCTION(Buffer_IncreaseExternalReferenceCount) { refuse("sharing an array's memory"); };
  PJRT_FUNCTION(Client_CreateViewOfDeviceBuffer) { refuse("an array over another's memory"); };
  PJRT_FUNCTION(Client_TopologyDescription) { refuse("topologies"); };
  PJRT_FUNCTION(TopologyDescription_Create) { refuse("compiling for a topology"); };
}

ErrorHandle* refuse_slot(size_t slot) noexcept {
  return to_error(detail::guarded(
      [&]() -> Status { refuse(fmt::format("the function in slot {} of PJRT_Api", slot)); }));
}

template <size_t Slot>
ErrorHandle* unknown_function(void* /*arguments*/) {
  return refuse_slot(Slot);
}

template <size_t... Slots>
c::Api make_api(std::index_sequence<Slots...> /*slots*/) {
  c::Api api{sizeof(c::Api),
             nullptr,
             {sizeof(c::Api_Version), nullptr, 0, c::minor_version},
             {reinterpret_cast<void (*)()>(&unknown_function<Slots>)...}};
  Table table(api);
  define_plugin_functions(table);
  define_event_functions(table);
  define_refusals(table);
  define_client_functions(table);
  define_buffer_functions(table);
  define_executable_functions(table);
  return api;
}

}  // namespace

ErrorHandle* to_error(const Status& status) noexcept try {
  return status.ok()
             ? nullptr
             : new ErrorHandle{&error_functions, pjrt_code_of(status.code()), status.message()};
} catch (const std::bad_alloc&) {
  return unallocated_error();
}

}  // namespace halyard::pjrt

// NOLINTNEXTLINE(readability-identifier-naming): JAX looks for this name.
extern "C" [[gnu::visibility("default")]] const halyard::pjrt::c::Api* GetPjrtApi() {
  using namespace halyard::pjrt;
  static const c::Api api = make_api(std::make_index_sequence<c::slot_count>());
  return &api;
}
