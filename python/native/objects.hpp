// What stands behind the module's classes, and how arguments become Halyard's types.
#pragma once

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "halyard/device.hpp"
#include "halyard/tensor.hpp"
#include "interpreter.hpp"
#include "open_device.hpp"

namespace halyard::python {

using namespace nb::literals;

// In each of these objects, `open` is the first member, so that it is destroyed last. They are
// made and destroyed with the GIL.

struct DeviceObject {
  const Device& device() const { return open->device; }

  DeviceRef open;
};

// For a handle that cannot say which device it belongs to.
template <class T>
struct OnDevice {
  DeviceRef open;
  T handle;
};

using ChannelObject = OnDevice<Channel>;

struct QueueObject {
  explicit QueueObject(Queue queue) : open(keep_open(queue.device())), handle(std::move(queue)) {}

  DeviceRef open;
  Queue handle;
};

struct BufferObject {
  explicit BufferObject(Buffer buffer)
      : open(keep_open(buffer.device())), handle(std::move(buffer)) {}

  DeviceRef open;
  Buffer handle;
};

struct RangeObject {
  explicit RangeObject(Range range)
      : open(keep_open(range.buffer.device())), handle(std::move(range)) {}

  DeviceRef open;  // null for a slot
  Range handle;
};

using DeviceRefs = std::shared_ptr<const std::vector<DeviceRef>>;

// The uses of a tensor's bytes that the runtime cannot see. Any of them turns a donation into a
// plain input. All the objects that stand for one result of a call share this.
struct OutsideUses {
  bool any() const { return has_unknown_end || viewers.use_count() > 1; }

  // Each array that views the bytes holds a copy of this.
  std::shared_ptr<const void> viewers = std::make_shared<char>();
  // The bytes went to a range, another tensor, queued work or another library.
  bool has_unknown_end = false;
};

struct TensorObject {
  explicit TensorObject(Tensor tensor, bool writable = false)
      : open(keep_open(tensor.range().buffer.device())),
        handle(std::move(tensor)),
        writable(writable) {}
  // For a tensor that may not be placed yet. It will be on one of the devices.
  TensorObject(Tensor tensor, DeviceRefs devices)
      : possible_devices(std::move(devices)), handle(std::move(tensor)) {}

  // These wait without the GIL, and raise the failure of the tensor's call. The accessors of
  // `handle` would block with the GIL held.
  const Tensor& typed() const;   // its element and shape are known
  const Tensor& placed() const;  // it has its buffer too, and `open` is set
  const Tensor& ready() const;   // its bytes are complete too

  OutsideUses& outside_uses() const;
  // Gives the placed tensor's range, to a use that Halyard does not follow.
  Range lend_range() const;

  DeviceRefs possible_devices;
  mutable DeviceRef open;
  Tensor handle;
  bool writable = false;  // false for a result, which may be a program's constant or global
  mutable std::shared_ptr<OutsideUses> uses;  // null until it is needed
};

// What Tensor.donate gives.
struct DonationObject {
  nb::object tensor;
};

// The host's view of some bytes: a mapping, or a copy of memory that cannot be mapped.
struct MappingObject {
  DeviceRef open;
  Mapping handle{};
  bool writable = false;
  std::vector<std::byte> copy{};
  std::shared_ptr<const void> viewer{};  // OutsideUses::viewers
};

template <size_t size>
struct TypeName {
  constexpr TypeName(const char (&name)[size]) { std::copy_n(name, size, text); }

  char text[size];
};

// Any object, which signatures show under this name. The function that takes it checks it.
template <TypeName name>
struct Typed {
  nb::object object;
};

using ArrayLike = Typed<"halyard._types.ArrayLike">;
using FenceLike = Typed<"halyard._types.FenceLike">;
using RangeLike = Typed<"halyard._types.RangeLike">;

inline constexpr char set_name_doc[] = "Names it in traces, captures and hang reports.";

[[noreturn]] void refuse(std::string cause);
[[noreturn]] void wrong_type(nb::handle given, const char* wanted);
// The position of `given` among the names.
uint32_t choose(const std::string& given, std::initializer_list<std::string_view> names);

Fence to_fence(const FenceLike& fences);
// This waits for a tensor from Call.tensors or Tensor.to to be complete.
Range to_range(const RangeLike& range);
// This waits only for a tensor to be placed, and adds the tensor's fence to `ready`.
Range to_range(const RangeLike& range, Fence& ready);
nb::tuple to_shape(std::span<const uint64_t> shape);

void bind_arrays(nb::module_& module);
void bind_buffers(nb::module_& module);
void bind_channels(nb::module_& module);
void bind_debugging(nb::module_& module);
void bind_descriptions(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_executables(nb::module_& module);
void bind_fences(nb::module_& module);
void bind_notifier(nb::module_& module);
void bind_parameters(nb::module_& module);
void bind_process_end(nb::module_& module);
void bind_program_modules(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_queues(nb::module_& module);

}  // namespace halyard::python

template <halyard::python::TypeName spelling>
struct nanobind::detail::type_caster<halyard::python::Typed<spelling>> {
  NB_TYPE_CASTER(halyard::python::Typed<spelling>, const_name(spelling.text))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = borrow(source);
    return true;
  }
  static handle from_cpp(const Value& typed, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return typed.object.inc_ref();
  }
};
