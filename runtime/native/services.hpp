// The host's side of halyard/module.h.
#pragma once

#include "halyard/device.hpp"
#include "native/definition.hpp"
#include "support/uri.hpp"

struct hy_options : halyard::detail::UriOptions {};

namespace halyard::native {

const hy_module_host& module_services();

inline vm::Object* object_of(hy_object* object) { return reinterpret_cast<vm::Object*>(object); }

// The program's device, or else host memory, which opens only when it is first needed.
class LazyDevice {
 public:
  explicit LazyDevice(Device device) : device_(std::move(device)) {}
  Result<Device> get();

 private:
  Device device_;
};

// One run of a module's `call` or `finish`.
struct Frame : hy_call {
  // What `map` gave, which lasts until `unmap` or the end of the run.
  struct View {
    vm::Ref<vm::Object> object;
    Mapping mapping;
    std::vector<std::byte> copy;  // where the host cannot map it
    Range written;                // where the copy goes back to, if anywhere
  };

  // Calls the function, and then makes what it wrote through its views reach the devices.
  Status run(hy_status (*function)(const hy_call*));

  const Definition& module;
  LazyDevice* device;  // null in `finish`, whose closure must not keep its own device open
  mutable std::vector<View> views{};
};

}  // namespace halyard::native
