// One executable plugin, as one program has loaded it.
#pragma once

#include "halyard/executable_plugin.h"
#include "support/shared_object.hpp"

namespace halyard::runtime::executables {

class Plugin {
 public:
  static Result<std::shared_ptr<const Plugin>> load(const std::filesystem::path& path);

  Plugin() = default;
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  // It is no error that some are left.
  Status resolve(const hy_imports& imports) const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<detail::SharedObject> library_;
  const hy_executable_plugin* table_ = nullptr;  // null until its `load` has succeeded
  void* state_ = nullptr;
};

}  // namespace halyard::runtime::executables
