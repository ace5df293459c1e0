// The table of functions that JAX calls, and the objects that more than one part of it uses.
#pragma once

#include "api/declarations.hpp"
#include "array.hpp"
#include "support/error.hpp"

namespace halyard::pjrt {

// Returns null for success. The caller of the interface owns the error.
ErrorHandle* to_error(const Status& status) noexcept;

class Table {
 public:
  explicit Table(c::Api& api) : api_(api) {}

  // The function takes a reference to its arguments, captures nothing, and throws to fail.
  template <class Arguments, class Function>
  void define(Function /*function*/) {
    ErrorHandle* (*const entry)(Arguments*) = [](Arguments* arguments) {
      return to_error(detail::guarded([&] {
        Function()(*arguments);
        return Status();
      }));
    };
    api_.functions[Arguments::slot] = reinterpret_cast<void (*)()>(entry);
  }

 private:
  c::Api& api_;
};

// Starts the definition of a function, whose body follows as a block and a semicolon.
#define PJRT_FUNCTION(name) \
  Definer<c::name##_Args>{table} = []([[maybe_unused]] c::name##_Args & args)

template <class Arguments>
struct Definer {
  Table& table;

  template <class Function>
  Definer& operator=(Function function) {
    table.define<Arguments>(function);
    return *this;
  }
};

void define_client_functions(Table& table);
void define_buffer_functions(Table& table);
void define_executable_functions(Table& table);

struct EventHandle {
  Fence fence;
};

// A device has one kind of memory.
struct MemoryHandle {
  const void* vtable = nullptr;  // JAX reads this word, and null lets it keep its own data
  DeviceHandle* device = nullptr;
};

// It serves as its own description. Every device of a client is one of these.
struct DeviceHandle : Accelerator {
  DeviceHandle(int id, std::string uri, Settings settings);

  const int id;
  const std::string name;
  MemoryHandle own_memory{.device = this};
  MemoryHandle* const memory = &own_memory;
};

struct Client {
  std::vector<std::shared_ptr<DeviceHandle>> owned;
  std::vector<DeviceHandle*> devices;
  std::vector<MemoryHandle*> memories;

  DeviceHandle* device(int64_t id) const;
};

// Any thread may use or delete a buffer.
struct BufferHandle {
  explicit BufferHandle(ArrayPtr array)
      : type(array->type()),
        device(std::static_pointer_cast<DeviceHandle>(array->device())),
        array_(std::move(array)) {}

  // These two fail if the buffer has been deleted, and `take` deletes it.
  ArrayPtr get() const;
  ArrayPtr take();
  void reset(ArrayPtr array = {});
  bool is_deleted() const;

  const ArrayType type;
  const std::shared_ptr<DeviceHandle> device;

 private:
  mutable std::mutex mutex_;
  ArrayPtr array_;
};

inline void give_text(std::string_view text, const char*& data, size_t& size) {
  data = text.data();
  size = text.size();
}

template <class T>
void give_list(const std::vector<T>& list, const T*& data, size_t& size) {
  data = list.data();
  size = list.size();
}

}  // namespace halyard::pjrt
