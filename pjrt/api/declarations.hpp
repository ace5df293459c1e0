// The part of the PJRT C API, version 0.115, that the plugin uses. Names and layouts are the
// interface's own, less the prefix PJRT_. A struct may leave out fields at its end.
// tests/jax/test_layout.py compares each field and each slot with a packaged header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halyard::pjrt {

struct BufferHandle;
struct Client;
struct DeviceHandle;
struct ErrorHandle;
struct EventHandle;
struct ExecutableHandle;
struct MemoryHandle;

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
namespace c {

inline constexpr int minor_version = 115;
inline constexpr size_t slot_count = 138;

#define PJRT_STRUCT(name, ...) \
  struct name {                \
    size_t struct_size;        \
    void* extension_start;     \
    __VA_ARGS__                \
  }

// The arguments of the function in that slot of the table.
#define PJRT_CALL(number, name, ...) \
  PJRT_STRUCT(name##_Args, static constexpr size_t slot = number; __VA_ARGS__)

// clang-format off
PJRT_STRUCT(Api_Version, int major_version; int minor_version;);
PJRT_STRUCT(Api, Api_Version pjrt_api_version; void (*functions[slot_count])(););

enum NamedValue_Type { NamedValue_kString = 0, NamedValue_kInt64 = 1, NamedValue_kInt64List = 2 };
PJRT_STRUCT(NamedValue, const char* name; size_t name_size; NamedValue_Type type;
            union { const char* string_value; int64_t int64_value; const int64_t* int64_array_value; };
            size_t value_size;);
PJRT_STRUCT(Program, const char* code; size_t code_size; const char* format; size_t format_size;);
PJRT_STRUCT(ExecuteOptions, void* send_callbacks; void* recv_callbacks; size_t num_send_ops;
            size_t num_recv_ops; int launch_id; const int64_t* non_donatable_input_indices;
            size_t num_non_donatable_input_indices;);
PJRT_STRUCT(Buffer_MemoryLayout_Tiled, const int64_t* minor_to_major; size_t minor_to_major_size;
            const int64_t* tile_dims; const size_t* tile_dim_sizes; size_t num_tiles;);
enum Buffer_MemoryLayout_Type { Buffer_MemoryLayout_Type_Tiled = 0 };
PJRT_STRUCT(Buffer_MemoryLayout, Buffer_MemoryLayout_Tiled tiled; int type;);
enum Buffer_Type { Buffer_Type_TOKEN = 23 };

enum Error_Code {
  Error_Code_CANCELLED = 1, Error_Code_INVALID_ARGUMENT = 3, Error_Code_DEADLINE_EXCEEDED = 4,
  Error_Code_NOT_FOUND = 5, Error_Code_RESOURCE_EXHAUSTED = 8, Error_Code_FAILED_PRECONDITION = 9,
  Error_Code_ABORTED = 10, Error_Code_OUT_OF_RANGE = 11, Error_Code_UNIMPLEMENTED = 12,
  Error_Code_INTERNAL = 13, Error_Code_UNAVAILABLE = 14
};
struct Error_FunctionTable {
  size_t struct_size; size_t instance_size; void* extension_start;
  void (*destroy)(ErrorHandle*);
  void (*message)(const ErrorHandle*, const char**, size_t*);
  Error_Code (*get_code)(const ErrorHandle*);
  void (*for_each_payload)(const ErrorHandle*, void (*)(), void*);
};
PJRT_CALL(0, Error_Destroy, ErrorHandle* error;);
PJRT_CALL(1, Error_Message, const ErrorHandle* error; const char* message; size_t message_size;);
PJRT_CALL(2, Error_GetCode, const ErrorHandle* error; Error_Code code;);
PJRT_CALL(132, Error_ForEachPayload, );

PJRT_CALL(3, Plugin_Initialize, );
PJRT_CALL(4, Plugin_Attributes, const NamedValue* attributes; size_t num_attributes;);

PJRT_CALL(5, Event_Destroy, EventHandle* event;);
PJRT_CALL(6, Event_IsReady, EventHandle* event; bool is_ready;);
PJRT_CALL(7, Event_Error, EventHandle* event;);
PJRT_CALL(8, Event_Await, EventHandle* event;);
PJRT_CALL(9, Event_OnReady, EventHandle* event; void (*callback)(ErrorHandle*, void*); void* user_arg;);

PJRT_CALL(10, Client_Create, const NamedValue* create_options; size_t num_options;
          void* kv_get_callback; void* kv_get_user_arg; void* kv_put_callback; void* kv_put_user_arg;
          Client* client;);
PJRT_CALL(11, Client_Destroy, Client* client;);
PJRT_CALL(12, Client_PlatformName, Client* client; const char* platform_name; size_t platform_name_size;);
PJRT_CALL(13, Client_ProcessIndex, Client* client; int process_index;);
PJRT_CALL(14, Client_PlatformVersion, Client* client; const char* platform_version;
          size_t platform_version_size;);
PJRT_CALL(15, Client_Devices, Client* client; DeviceHandle* const* devices; size_t num_devices;);
PJRT_CALL(16, Client_AddressableDevices, Client* client; DeviceHandle* const* addressable_devices;
          size_t num_addressable_devices;);
PJRT_CALL(17, Client_LookupDevice, Client* client; int id; DeviceHandle* device;);
PJRT_CALL(18, Client_LookupAddressableDevice, Client* client; int local_hardware_id;
          DeviceHandle* addressable_device;);
PJRT_CALL(19, Client_AddressableMemories, Client* client; MemoryHandle* const* addressable_memories;
          size_t num_addressable_memories;);
PJRT_CALL(20, Client_Compile, Client* client; const Program* program; const char* compile_options;
          size_t compile_options_size; ExecutableHandle* executable;);
PJRT_CALL(21, Client_DefaultDeviceAssignment, Client* client; int num_replicas; int num_partitions;
          size_t default_assignment_size; int* default_assignment;);
PJRT_CALL(22, Client_BufferFromHostBuffer, Client* client; const std::byte* data; uint32_t type;
          const int64_t* dims; size_t num_dims; const int64_t* byte_strides; size_t num_byte_strides;
          int host_buffer_semantics; DeviceHandle* device; MemoryHandle* memory;
          const Buffer_MemoryLayout* device_layout; EventHandle* done_with_host_buffer;
          BufferHandle* buffer;);
PJRT_CALL(113, Client_UpdateGlobalProcessInfo, );

PJRT_CALL(23, DeviceDescription_Id, DeviceHandle* device_description; int id;);
PJRT_CALL(24, DeviceDescription_ProcessIndex, DeviceHandle* device_description; int process_index;);
PJRT_CALL(25, DeviceDescription_Attributes, DeviceHandle* device_description; size_t num_attributes;
          const NamedValue* attributes;);
PJRT_CALL(26, DeviceDescription_Kind, DeviceHandle* device_description; const char* device_kind;
          size_t device_kind_size;);
PJRT_CALL(27, DeviceDescription_DebugString, DeviceHandle* device_description; const char* debug_string;
          size_t debug_string_size;);
PJRT_CALL(28, DeviceDescription_ToString, DeviceHandle* device_description; const char* to_string;
          size_t to_string_size;);
PJRT_CALL(29, Device_GetDescription, DeviceHandle* device; DeviceHandle* device_description;);
PJRT_CALL(30, Device_IsAddressable, DeviceHandle* device; bool is_addressable;);
PJRT_CALL(31, Device_LocalHardwareId, DeviceHandle* device; int local_hardware_id;);
PJRT_CALL(32, Device_AddressableMemories, DeviceHandle* device; MemoryHandle* const* memories;
          size_t num_memories;);
PJRT_CALL(33, Device_DefaultMemory, DeviceHandle* device; MemoryHandle* memory;);
PJRT_CALL(34, Device_MemoryStats, DeviceHandle* device; int64_t bytes_in_use;
          int64_t peak_bytes_in_use; bool peak_bytes_in_use_is_set;
          int64_t num_allocs; bool num_allocs_is_set;
          int64_t largest_alloc_size; bool largest_alloc_size_is_set;
          int64_t bytes_limit; bool bytes_limit_is_set;
          int64_t bytes_reserved; bool bytes_reserved_is_set;);
PJRT_CALL(122, Device_CreateAsyncTrackingEvent, DeviceHandle* device; const char* description;
          size_t description_size; void* event;);
PJRT_CALL(123, AsyncTrackingEvent_Destroy, );
PJRT_CALL(128, Device_GetAttributes, DeviceHandle* device; const NamedValue* attributes;
          size_t num_attributes; void* device_attributes; void (*attributes_deleter)(void*););

PJRT_CALL(35, Memory_Id, MemoryHandle* memory; int id;);
PJRT_CALL(36, Memory_Kind, MemoryHandle* memory; const char* kind; size_t kind_size;);
PJRT_CALL(37, Memory_DebugString, MemoryHandle* memory; const char* debug_string; size_t debug_string_size;);
PJRT_CALL(38, Memory_ToString, MemoryHandle* memory; const char* to_string; size_t to_string_size;);
PJRT_CALL(39, Memory_AddressableByDevices, MemoryHandle* memory; DeviceHandle* const* devices;
          size_t num_devices;);
PJRT_CALL(97, Memory_Kind_Id, MemoryHandle* memory; int kind_id;);

PJRT_CALL(40, Executable_Destroy, ExecutableHandle* executable;);
PJRT_CALL(41, Executable_Name, ExecutableHandle* executable; const char* executable_name;
          size_t executable_name_size;);
PJRT_CALL(42, Executable_NumReplicas, ExecutableHandle* executable; size_t num_replicas;);
PJRT_CALL(43, Executable_NumPartitions, ExecutableHandle* executable; size_t num_partitions;);
PJRT_CALL(44, Executable_NumOutputs, ExecutableHandle* executable; size_t num_outputs;);
PJRT_CALL(45, Executable_SizeOfGeneratedCodeInBytes, ExecutableHandle* executable; int64_t size_in_bytes;);
PJRT_CALL(90, Executable_OutputElementTypes, ExecutableHandle* executable; const uint32_t* output_types;
          size_t num_output_types;);
PJRT_CALL(91, Executable_OutputDimensions, ExecutableHandle* executable; size_t num_outputs;
          const int64_t* dims; const size_t* dim_sizes;);
PJRT_CALL(50, LoadedExecutable_Destroy, ExecutableHandle* executable;);
PJRT_CALL(51, LoadedExecutable_GetExecutable, ExecutableHandle* loaded_executable;
          ExecutableHandle* executable;);
PJRT_CALL(52, LoadedExecutable_AddressableDevices, ExecutableHandle* executable;
          DeviceHandle* const* addressable_devices; size_t num_addressable_devices;);
PJRT_CALL(53, LoadedExecutable_Delete, ExecutableHandle* executable;);
PJRT_CALL(54, LoadedExecutable_IsDeleted, ExecutableHandle* executable; bool is_deleted;);
PJRT_CALL(55, LoadedExecutable_Execute, ExecutableHandle* executable; const ExecuteOptions* options;
          BufferHandle* const* const* argument_lists; size_t num_devices; size_t num_args;
          BufferHandle** const* output_lists; EventHandle** device_complete_events;
          DeviceHandle* execute_device;);
PJRT_CALL(117, LoadedExecutable_GetDeviceAssignment, ExecutableHandle* executable;
          const char* serialized_bytes; size_t serialized_bytes_size; void* serialized_device_assignment;
          void (*serialized_device_assignment_deleter)(void*););
struct LogicalDeviceIds { int replica; int partition; };
PJRT_CALL(130, LoadedExecutable_AddressableDeviceLogicalIds, ExecutableHandle* executable;
          const LogicalDeviceIds* addressable_device_logical_ids;
          size_t num_addressable_device_logical_ids;);

PJRT_CALL(58, Buffer_Destroy, BufferHandle* buffer;);
PJRT_CALL(59, Buffer_ElementType, BufferHandle* buffer; uint32_t type;);
PJRT_CALL(60, Buffer_Dimensions, BufferHandle* buffer; const int64_t* dims; size_t num_dims;);
PJRT_CALL(61, Buffer_UnpaddedDimensions, BufferHandle* buffer; const int64_t* unpadded_dims; size_t num_dims;);
PJRT_CALL(62, Buffer_DynamicDimensionIndices, BufferHandle* buffer; const size_t* dynamic_dim_indices;
          size_t num_dynamic_dims;);
PJRT_CALL(64, Buffer_OnDeviceSizeInBytes, BufferHandle* buffer; size_t on_device_size_in_bytes;);
PJRT_CALL(65, Buffer_Device, BufferHandle* buffer; DeviceHandle* device;);
PJRT_CALL(66, Buffer_Memory, BufferHandle* buffer; MemoryHandle* memory;);
PJRT_CALL(67, Buffer_Delete, BufferHandle* buffer;);
PJRT_CALL(68, Buffer_IsDeleted, BufferHandle* buffer; bool is_deleted;);
PJRT_CALL(69, Buffer_CopyToDevice, BufferHandle* buffer; DeviceHandle* dst_device; BufferHandle* dst_buffer;);
PJRT_CALL(70, Buffer_ToHostBuffer, BufferHandle* src; const Buffer_MemoryLayout* host_layout; std::byte* dst;
          size_t dst_size; EventHandle* event;);
PJRT_CALL(71, Buffer_IsOnCpu, BufferHandle* buffer; bool is_on_cpu;);
PJRT_CALL(72, Buffer_ReadyEvent, BufferHandle* buffer; EventHandle* event;);
PJRT_CALL(92, Buffer_CopyToMemory, BufferHandle* buffer; MemoryHandle* dst_memory; BufferHandle* dst_buffer;);

// The plugin refuses these, and says what they are for.
PJRT_CALL(46, Executable_GetCostAnalysis, );
PJRT_CALL(48, Executable_OptimizedProgram, );
PJRT_CALL(49, Executable_Serialize, );
PJRT_CALL(73, Buffer_UnsafePointer, );
PJRT_CALL(74, Buffer_IncreaseExternalReferenceCount, );
PJRT_CALL(82, TopologyDescription_Create, );
PJRT_CALL(93, Client_CreateViewOfDeviceBuffer, );
PJRT_CALL(95, Client_TopologyDescription, );
PJRT_CALL(96, Executable_GetCompiledMemoryStats, );
// clang-format on

#undef PJRT_CALL
#undef PJRT_STRUCT

}  // namespace c
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

}  // namespace halyard::pjrt
