// Loading native libraries, with a clear error for a file that would confuse or crash the loader.
#pragma once

#include <filesystem>

#include "support/descriptor.hpp"

namespace halyard::detail {

// Each library keeps its own C++ statics, whatever their names. None holds a descriptor, unless a
// debugger was attached when it was loaded.
class SharedObject {
 public:
  // It stays loaded for good, and opening the same file again gives the same library.
  static Result<std::unique_ptr<SharedObject>> open(const std::filesystem::path& path);
  // A new library, which is unloaded with this object.
  static Result<std::unique_ptr<SharedObject>> open(std::span<const std::byte> image);

  SharedObject() = default;
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  // Null if it is missing.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  bool unloads_ = false;
  Descriptor image_;  // for a debugger
};

}  // namespace halyard::detail
