#pragma once

#include "halyard/device_info.hpp"

namespace halyard::detail {

// The word for a kind of device in listings and descriptions.
inline std::string_view name_of_device_kind(DeviceKind kind) {
  switch (kind) {
    case DeviceKind::cpu:
      return "cpu";
    case DeviceKind::discrete:
      return "discrete";
    case DeviceKind::integrated:
      return "integrated";
    default:
      return "other";
  }
}

}  // namespace halyard::detail
