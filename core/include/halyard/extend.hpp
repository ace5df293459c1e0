// Adding to the core from inside a program: layers, and formats of kernels that run on the host.
#pragma once

#include <functional>

#include "halyard/device_info.hpp"
#include "halyard/layer.h"
#include "halyard/log.hpp"

namespace halyard {

namespace detail {
class AttachedLayer;
}  // namespace detail

// Dropping the last copy detaches the layer, and logs any error from that.
class HALYARD_API Layer : public detail::Handle<detail::AttachedLayer> {
 public:
  // Waits for its hooks to return, and says whether it finished its job. Later calls do nothing.
  Status detach() const;
};

// The layer sees every device in the process. The table is copied.
HALYARD_API Result<Layer> attach_layer(const hy_layer& layer);

// Attaches the plugin that NAME[?key=value&...] names, which is found as drivers are. The codes of
// errors are those of open_device. A layer that is still attached at exit is detached then.
HALYARD_API Result<Layer> load_layer(std::string_view uri, const DriverPath& driver_path = {});

// Detaches the layers of load_layer and HALYARD_LAYERS as `exit` does, for a process that is about
// to end by `_exit` or a signal. It logs each failure, and returns one of a layer of
// HALYARD_LAYERS.
HALYARD_API Status detach_loaded_layers();

// A loaded executable whose entries' handles point to hy_host_kernel. `owner` keeps them valid.
struct HostExecutable {
  std::span<const hy_entry> entries;
  std::shared_ptr<void> owner;
};

using HostLoader =
    std::function<Result<HostExecutable>(const hy_host& host, const hy_executable_source& source)>;

// Offers a format on every device that runs kernels on the host, including those that are open.
HALYARD_API Status register_host_loader(const std::string& format, const HostLoader& loader);

}  // namespace halyard
