// The Halyard driver "opencl": its devices, their memory, and the tables that the core calls.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "program.hpp"
#include "queues.hpp"

namespace opencl {
namespace {

constexpr const char* ids[] = {"opencl", nullptr};
constexpr const char* formats[] = {"opencl-c", nullptr};
constexpr hy_queue_info queue_infos[Queues::count] = {{sizeof(hy_queue_info), HY_QUEUE_DISPATCH},
                                                      {sizeof(hy_queue_info), HY_QUEUE_DISPATCH}};

template <class T>
T property(cl_device_id device, cl_device_info name) {
  return value_of<T>(clGetDeviceInfo, device, name);
}

uint32_t kind_of(cl_device_id device) {
  const auto type = property<cl_device_type>(device, CL_DEVICE_TYPE);
  if (type & CL_DEVICE_TYPE_GPU) {
    return property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) ? HY_KIND_INTEGRATED
                                                                    : HY_KIND_DISCRETE;
  }
  return type & CL_DEVICE_TYPE_CPU ? HY_KIND_CPU : HY_KIND_OTHER;
}

// The members of `info` point into this object, so it must never move.
struct Description {
  Description(cl_device_id id, uint32_t twins);
  Description(const Description&) = delete;

  cl_device_id device;
  std::string name;
  hy_heap_info heaps[2]{};
  hy_device_info info{};
};

// `twins` counts the earlier devices that have the same name.
Description::Description(cl_device_id id, uint32_t twins)
    : device(id), name(text_of(clGetDeviceInfo, id, CL_DEVICE_NAME)) {
  // A sub-buffer must start at a multiple of this, which OpenCL gives in bits.
  const uint32_t alignment =
      std::max(property<cl_uint>(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 64U);
  const uint64_t largest =
      property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE) / alignment * alignment;
  const auto capacity = property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE);
  heaps[0] = {sizeof(hy_heap_info), HY_HEAP_DEVICE_LOCAL, capacity, largest, alignment};
  heaps[1] = {sizeof(hy_heap_info), HY_HEAP_MAPPABLE | HY_HEAP_CACHED | HY_HEAP_NON_COHERENT,
              std::min<uint64_t>(capacity, host->host_memory()), largest, alignment};

  info.size = sizeof(info);
  info.kind = kind_of(id);
  info.name = name.c_str();
  // OpenCL 1.2 has no UUID.
  const uint64_t identity[] = {std::hash<std::string>{}(name), twins};
  std::memcpy(info.uuid, identity, sizeof(info.uuid));
  info.ids = ids;
  info.formats = formats;
  info.queues = queue_infos;
  info.queue_count = Queues::count;
  info.heaps = heaps;
  info.heap_count = std::size(heaps);
  info.numa_node = -1;
  // OpenCL has no limit on workgroups either. These keep a count of items within a 32-bit size_t.
  const auto items = property<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  info.max_workgroups[0] = static_cast<uint32_t>(INT32_MAX / items);
  info.max_workgroups[1] = info.max_workgroups[2] = std::min(info.max_workgroups[0], 65535U);
  const auto parameter_bytes = property<size_t>(id, CL_DEVICE_MAX_PARAMETER_SIZE);
  info.max_bindings = static_cast<uint32_t>(parameter_bytes / 2 / sizeof(cl_ulong));
  info.max_constants = static_cast<uint32_t>(parameter_bytes / 2 / sizeof(cl_uint));
  info.binding_alignment = alignment;
  info.max_binding_length = largest;
  info.fill_alignment = sizeof(hy_fill::pattern);
  info.update_alignment = 1;
  info.max_update_length = 64 << 10;
}

bool usable(cl_device_id device) {
  const std::string version = text_of(clGetDeviceInfo, device, CL_DEVICE_VERSION);
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         property<cl_bool>(device, CL_DEVICE_AVAILABLE) &&
         property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE);
}

std::list<Description> discover() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    throw Error(HY_UNAVAILABLE, "there is no OpenCL platform: install your vendor's, or PoCL");
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "list its platforms");

  std::list<Description> found;
  std::map<std::string, uint32_t> names;
  for (cl_platform_id platform : platforms) {
    // One platform with no hardware must not hide the others.
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) {
      continue;
    }
    std::vector<cl_device_id> devices(count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr),
          "list its devices");
    for (cl_device_id device : devices) {
      if (usable(device)) {
        found.emplace_back(device, names[text_of(clGetDeviceInfo, device, CL_DEVICE_NAME)]++);
      }
    }
  }
  if (found.empty()) {
    throw Error(HY_UNAVAILABLE, "no available device has OpenCL 1.2 and a compiler");
  }
  const auto rank = [](const Description& description) {
    const uint32_t kind = description.info.kind;
    return std::pair(kind == HY_KIND_CPU, kind != HY_KIND_DISCRETE);
  };
  found.sort([&](const Description& a, const Description& b) { return rank(a) < rank(b); });
  return found;
}

// Never destroyed, since a device may still be open while the process exits.
const std::list<Description>& descriptions() {
  static const auto* const found = new auto(discover());
  return *found;
}

Context create_context(cl_device_id device) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, property<cl_context_properties>(device, CL_DEVICE_PLATFORM), 0};
  return Context(
      create("create a context", clCreateContext, properties, 1U, &device, nullptr, nullptr));
}

}  // namespace
}  // namespace opencl

struct hy_device {
  hy_device(hy_core* core, cl_device_id id, const hy_device_info& described)
      : id(id),
        info(described),
        context(opencl::create_context(id)),
        queues(core, context.get(), id, info.binding_alignment) {}

  cl_device_id id;
  const hy_device_info& info;
  opencl::Context context;
  opencl::Queues queues;
};

namespace opencl {
namespace {

hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  return guarded([&] {
    for (const Description& description : descriptions()) {
      found(context, &description.info);
    }
  });
}

hy_status open_device(hy_core* core, uint32_t index, hy_device** device,
                      const hy_device_info** info) {
  return guarded([&] {
    const Description& description = *std::next(descriptions().begin(), index);
    *device = new hy_device(core, description.device, description.info);
    *info = &description.info;
  });
}

void close_device(hy_device* device) { delete device; }

// A mapped OpenCL buffer cannot be used by commands, so a mappable block is not mapped. It has a
// copy in host memory, which `flush` writes to the buffer and `invalidate` reads from it.
hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  return guarded([&] {
    Buffer block(create("create a buffer", clCreateBuffer, device->context.get(),
                        cl_mem_flags{CL_MEM_READ_WRITE}, length, nullptr));
    // OpenCL may allocate at first use, which is too late to report that memory ran out.
    device->queues.commit(block.get());
    void* copy = nullptr;
    if (device->info.heaps[heap].flags & HY_HEAP_MAPPABLE) {
      copy = std::aligned_alloc(64, length);
      if (!copy) {
        throw std::bad_alloc();
      }
    }
    *memory = {block.release(), copy};
  });
}

void free_memory(hy_device* /*device*/, hy_memory memory, uint64_t /*length*/) {
  clReleaseMemObject(static_cast<cl_mem>(memory.handle));
  std::free(memory.host);
}

hy_status flush(hy_device* device, hy_span span) {
  return guarded([&] { device->queues.write(span); });
}

hy_status invalidate(hy_device* device, hy_span span) {
  return guarded([&] { device->queues.read(span); });
}

hy_status load_executable(hy_device* device, const hy_executable_source* source,
                          hy_executable* executable) {
  return guarded([&] {
    auto* program = new Program(device->context.get(), device->id, *source);
    *executable = {program, program->entries().data(),
                   static_cast<uint32_t>(program->entries().size())};
  });
}

void free_executable(hy_device* /*device*/, void* handle) { delete static_cast<Program*>(handle); }

hy_status submit_batch(hy_device* device, const hy_submission* const* batch, uint32_t count,
                       uint32_t* accepted) {
  return guarded([&] {
    *accepted = 0;
    while (*accepted < count && device->queues.submit(*batch[*accepted])) {
      ++*accepted;
    }
  });
}

void poll_queue(hy_device* device, uint32_t queue, uint64_t timeout_ns) {
  device->queues.poll(queue, timeout_ns);
}

const void* find_extension(hy_device* /*device*/, const char* name, uint32_t version) {
  static constexpr hy_non_coherent_extension non_coherent{sizeof(non_coherent), 0, flush,
                                                          invalidate};
  return std::strcmp(name, HY_EXTENSION_NON_COHERENT) == 0 && version == 1 ? &non_coherent
                                                                           : nullptr;
}

constexpr hy_device_vtable device_vtable{.size = sizeof(hy_device_vtable),
                                         .enumerate = enumerate,
                                         .open = open_device,
                                         .close = close_device,
                                         .allocate = allocate,
                                         .free = free_memory,
                                         .load_executable = load_executable,
                                         .free_executable = free_executable,
                                         .poll = poll_queue,
                                         .find_extension = find_extension};

constexpr hy_semaphore_vtable semaphore_vtable{sizeof(hy_semaphore_vtable), HY_SEMAPHORE_CUMULATIVE,
                                               submit_batch};

constexpr hy_driver driver{.size = sizeof(hy_driver),
                           .abi_version = HY_ABI_VERSION,
                           .summary = "devices with OpenCL 1.2 or later",
                           .device = &device_vtable,
                           .semaphore = &semaphore_vtable};

}  // namespace
}  // namespace opencl

const hy_driver* halyard_driver_entry(const hy_host* host, const char* /*name*/) {
  halyard::plugin::host = host;
  return &opencl::driver;
}
