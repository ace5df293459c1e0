#include "native/services.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "hal/objects.hpp"
#include "hal/tensors.hpp"
#include "program/state.hpp"
#include "support/error.hpp"
#include "vm/buffer.hpp"
#include "vm/native.hpp"

namespace halyard::native {
namespace {

using detail::error;

class ModuleObject final : public vm::Object {
 public:
  ModuleObject(const Type& type, void* data)
      : Object(type), data(data), destroy_(type.table.destroy) {}
  ~ModuleObject() override {
    if (destroy_ != nullptr) {
      destroy_(data);
    }
  }

  void* const data;

 private:
  void (*destroy_)(void*);
};

// Makes a service of a function that returns a Status. No exception may unwind through C.
template <auto function, class... Arguments>
hy_status service(Arguments... arguments) {
  return detail::give_away(detail::guarded("a service", [&] { return function(arguments...); }));
}

hy_object* hand_over(vm::Ref<vm::Object> object) {
  return reinterpret_cast<hy_object*>(object.release());
}

const Frame& frame_of(const hy_call* call) { return *static_cast<const Frame*>(call); }

[[gnu::format(printf, 2, 3)]] hy_status module_error(uint32_t code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char* text = nullptr;
  const bool printed = vasprintf(&text, format, arguments) >= 0;
  va_end(arguments);
  const std::unique_ptr<char, void (*)(void*)> owned(printed ? text : nullptr, std::free);
  return detail::give_away(
      {code > 0 && code <= HY_INTERNAL ? Code{code} : Code::internal, printed ? text : format});
}

Status option_number(const hy_options* options, const char* key, uint64_t max, uint64_t* value) {
  return options->option_number(key, max, *value);
}

Status wrap(const hy_call* call, const hy_type* type, void* data, hy_object** object) {
  const std::deque<Type>& types = frame_of(call).module.types;
  const auto found = std::ranges::find(types, static_cast<const void*>(type), &Type::address);
  if (found == types.end()) {
    return error(Code::invalid_argument, "the type to wrap is not in the module's array");
  }
  *object = hand_over(vm::make<ModuleObject>(*found, data));
  return {};
}

void* unwrap(hy_object* object, const hy_type* type) {
  const auto* own = dynamic_cast<const ModuleObject*>(object_of(object));
  return own != nullptr && static_cast<const Type&>(own->type()).address == type ? own->data
                                                                                 : nullptr;
}

Status create_tensor(const hy_call* call, uint32_t element, uint32_t rank, const uint64_t* shape,
                     hy_object** object) {
  if (frame_of(call).device == nullptr) {
    return error(Code::failed_precondition, "`finish` cannot create a tensor, so do it in `call`");
  }
  const std::span extents(shape, rank);
  // With no buffer, only to check the shape and learn its size.
  HALYARD_ASSIGN(const Tensor sized,
                 hal::make_tensor({}, Element{element}, {extents.begin(), extents.end()}));
  HALYARD_ASSIGN(const Device device, frame_of(call).device->get());
  // Mappable, as the host fills it, and as only then can the program's other devices bind it.
  HALYARD_ASSIGN(const Buffer buffer, device.allocate(sized.range().length, Memory::mappable));
  HALYARD_ASSIGN(const Tensor tensor, Tensor::wrap(buffer, Element{element}, extents));
  *object = hand_over(vm::make<hal::BufferView>(tensor));
  return {};
}

// Null unless it is a tensor or a buffer.
const Range* range_of(vm::Object* object) {
  if (const auto* view = vm::cast<hal::BufferView>(object)) {
    return &view->tensor.range();
  }
  const auto* buffer = vm::cast<hal::BufferObject>(object);
  return buffer != nullptr ? &buffer->range : nullptr;
}

hy_layout layout(hy_object* handle) {
  vm::Object* object = object_of(handle);
  hy_layout found{};
  if (const auto* view = vm::cast<hal::BufferView>(object)) {
    const std::span<const uint64_t> shape = view->tensor.shape();
    found = {static_cast<uint32_t>(view->tensor.element()), static_cast<uint32_t>(shape.size()),
             shape.data()};
  }
  if (const Range* range = range_of(object)) {
    found.length = range->length;
  } else if (const auto* bytes = vm::cast<vm::Buffer>(object)) {
    found.length = bytes->bytes().size();
  }
  return found;
}

// Part of a tensor or a buffer, or else of bytes.
struct Part {
  Range range;
  std::span<std::byte> host;
};

Result<Part> part_of(hy_object* handle, uint64_t offset, uint64_t length, bool writing) {
  vm::Object* object = object_of(handle);
  const Range* range = range_of(object);
  const auto* bytes = vm::cast<vm::Buffer>(object);
  if (range == nullptr && bytes == nullptr) {
    return vm::binding::wrong_object(object, "tensor, a buffer or bytes");
  }
  if (const uint64_t size = layout(handle).length; offset > size || length > size - offset) {
    return error(Code::out_of_range, "{} bytes at offset {} reach outside a {} of {} bytes", length,
                 offset, object->type().name, size);
  }
  if (range != nullptr) {
    return Part{{range->buffer, range->offset + offset, length}};
  }
  if (writing && !bytes->writable()) {
    return error(Code::failed_precondition, "the bytes are a constant, and cannot be written");
  }
  return Part{{}, {const_cast<std::byte*>(bytes->bytes().data()) + offset, length}};
}

Status read_part(hy_object* object, uint64_t offset, void* target, uint64_t length) {
  HALYARD_ASSIGN(const Part part, part_of(object, offset, length, false));
  const std::span bytes(static_cast<std::byte*>(target), length);
  std::ranges::copy(part.host, bytes.begin());
  return part.range.buffer ? part.range.buffer.read(bytes, part.range.offset) : Status();
}

Status write_part(hy_object* object, uint64_t offset, const void* source, uint64_t length) {
  HALYARD_ASSIGN(const Part part, part_of(object, offset, length, true));
  const std::span bytes(static_cast<const std::byte*>(source), length);
  if (part.range.buffer) {
    return part.range.buffer.write(bytes, part.range.offset);
  }
  std::ranges::copy(bytes, part.host.begin());
  return {};
}

Status map_object(const hy_call* call, hy_object* object, uint32_t access, void** data) {
  if (access == 0 || access > (HY_MAP_READ | HY_MAP_WRITE)) {
    return error(Code::invalid_argument, "{} is not HY_MAP_READ, HY_MAP_WRITE or both", access);
  }
  const bool writing = (access & HY_MAP_WRITE) != 0;
  HALYARD_ASSIGN(const Part part, part_of(object, 0, layout(object).length, writing));
  const Range& range = part.range;
  Frame::View view{vm::Ref(object_of(object))};
  if (!range.buffer) {
    *data = part.host.data();
  } else if (range.buffer.fast_to_read()) {
    HALYARD_ASSIGN(view.mapping, range.buffer.map(MapAccess{access}, range.offset, range.length));
    *data = view.mapping.bytes().data();
  } else {
    view.copy.resize(range.length);
    view.written = writing ? range : Range();
    if ((access & HY_MAP_READ) != 0) {
      HALYARD_TRY(range.buffer.read(view.copy, range.offset));
    }
    *data = view.copy.data();
  }
  frame_of(call).views.push_back(std::move(view));
  return {};
}

Status unmap_all(const hy_call* call) {
  for (const Frame::View& view : std::exchange(frame_of(call).views, {})) {
    if (view.written.buffer) {
      HALYARD_TRY(view.written.buffer.write(view.copy, view.written.offset));
    }
  }
  return {};
}

Status create_bytes(const void* data, uint64_t length, hy_object** object) {
  HALYARD_ASSIGN(vm::Ref<vm::Buffer> bytes,
                 vm::Buffer::allocate(static_cast<int64_t>(std::min<uint64_t>(length, INT64_MAX))));
  *object = hand_over(std::move(bytes));
  return data != nullptr ? write_part(*object, 0, data, length) : Status();
}

Status create_fence(hy_object** object) {
  *object = hand_over(vm::make<hal::FenceObject>(Semaphore::create().at(1)));
  return {};
}

Result<Fence> as_fence(hy_object* handle) {
  const auto* fence = vm::cast<hal::FenceObject>(object_of(handle));
  if (fence == nullptr && handle != nullptr) {
    return vm::binding::wrong_object(object_of(handle), hal::FenceObject::type_name);
  }
  return hal::fence_of(fence);
}

// This borrows an error, which may be the sentinel for one that there was no memory to hold.
const Status& status_in(hy_status error) {
  return error == detail::unallocated_error() ? Status::out_of_host_memory() : error->status;
}

Status wait_for(hy_object* object, uint64_t timeout_ns) {
  HALYARD_ASSIGN(const Fence fence, as_fence(object));
  return fence.wait(std::chrono::duration<uint64_t, std::nano>(timeout_ns));
}

Status signal_with(hy_object* object, hy_status given) {
  const Status outcome = detail::adopt(given);
  HALYARD_ASSIGN(const Fence fence, as_fence(object));
  if (outcome.ok()) {
    return fence.signal();
  }
  fence.fail(outcome);
  return {};
}

}  // namespace

const hy_module_host& module_services() {
  static constexpr hy_module_host host = {
      .size = sizeof(hy_module_host),
      .abi_version = HY_MODULE_ABI_VERSION,
      .error = module_error,
      .discard = [](hy_status status) { (void)detail::adopt(status); },
      .option_text = [](const hy_options* options,
                        const char* key) { return options->option_text(key); },
      .option_number = service<option_number>,
      .code =
          [](hy_status status) {
            return status ? static_cast<uint32_t>(status_in(status).code()) : 0U;
          },
      // It views a whole std::string, so a 0 follows.
      .cause = [](hy_status status) { return status ? status_in(status).cause().data() : ""; },
      .retain = [](hy_object* object) { return hand_over(vm::Ref(object_of(object))); },
      .release = [](hy_object* object) { vm::Ref<vm::Object>::adopt(object_of(object)); },
      .wrap = service<wrap>,
      .unwrap = unwrap,
      .create_tensor = service<create_tensor>,
      .create_bytes = service<create_bytes>,
      .layout = layout,
      .map = service<map_object>,
      .unmap = service<unmap_all>,
      .read = service<read_part>,
      .write = service<write_part>,
      .create_fence = service<create_fence>,
      .wait = service<wait_for>,
      .signal = service<signal_with>,
  };
  return host;
}

Result<Device> LazyDevice::get() {
  if (!device_) {
    HALYARD_ASSIGN(device_, open_host_device());
  }
  return device_;
}

Status Frame::run(hy_status (*function)(const hy_call*)) {
  Status outcome = detail::guarded("the function", [&] { return detail::adopt(function(this)); });
  if (!outcome.ok()) {
    views.clear();
    return outcome;
  }
  return unmap_all(this);
}

}  // namespace halyard::native
