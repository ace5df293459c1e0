// Extends the core from inside a program, with layers and with formats for kernels that run on the
// host.
#pragma once

#include <functional>

#include "halyard/device_info.hpp"
#include "halyard/layer.h"
#include "halyard/log.hpp"

namespace halyard {

namespace detail {
class AttachedLayer;
}  // namespace detail

// An attached layer. Dropping the last copy detaches the layer, and logs any error from detaching.
class HALYARD_API Layer : public detail::Handle<detail::AttachedLayer> {
 public:
  // Waits for the layer's running hooks to return, and then calls its `detached` hook. An error
  // means that the layer could not finish its job. Later calls do nothing. A hook must not call
  // this.
  Status detach() const;
};

// Attaches a layer, which then sees every device in the process. The table is copied, but whatever
// its `self` points to must stay valid until the layer is detached. A table of another version is
// Code::unsupported.
HALYARD_API Result<Layer> attach_layer(const hy_layer& layer);

// Attaches the layer plugin that NAME[?key=value&...] names. Layer plugins are searched for as
// drivers are, and the error codes are those of open_device. A layer that is still attached when
// the process exits is detached then.
HALYARD_API Result<Layer> load_layer(std::string_view uri, const DriverPath& driver_path = {});

// Detaches the layers from load_layer and HALYARD_LAYERS, as `exit` would. Call this before the
// process ends by `_exit` or a signal. Each failure is logged. If a layer from HALYARD_LAYERS
// failed, its error is also returned.
HALYARD_API Status detach_loaded_layers();

// An executable that a HostLoader has loaded. Each entry's `handle` points to a hy_host_kernel.
// `owner` keeps the entries and the kernels valid, and is dropped when the executable is freed.
struct HostExecutable {
  std::span<const hy_entry> entries;
  std::shared_ptr<void> owner;
};

// Loads an executable of one format. Several threads may call a loader at once. An exception from
// the loader becomes the error of the load.
using HostLoader =
    std::function<Result<HostExecutable>(const hy_host& host, const hy_executable_source& source)>;

// Adds a format to every device that runs kernels on the host, including devices that are already
// open. The loader is kept until the process ends. A format that already has a loader is
// Code::failed_precondition.
HALYARD_API Status register_host_loader(const std::string& format, const HostLoader& loader);

}  // namespace halyard
