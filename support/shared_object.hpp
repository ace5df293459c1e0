// Loads native libraries, with a clear error for a file that would confuse or crash the system's
// loader.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::detail {

// Each library keeps its own C++ statics, even if another library uses the same names. A loaded
// library holds no descriptor, unless a debugger was attached when it was loaded.
class SharedObject {
 public:
  // The library stays loaded until the process ends, and opening the same file again returns the
  // same library.
  static Result<std::unique_ptr<SharedObject>> open(const std::filesystem::path& path);
  // Loads a new library from the bytes. The library is unloaded when this object is destroyed.
  static Result<std::unique_ptr<SharedObject>> open(std::span<const std::byte> image);

  SharedObject() = default;
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  // Returns null if the library does not export the name.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  bool unloads_ = false;
  Descriptor image_;  // kept open only for a debugger
};

}  // namespace halyard::detail
