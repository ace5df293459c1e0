// Errors as C sees them.
#include "capi/boundary.hpp"

struct halyard_error {
  halyard::Status status;
  std::string message;
};

namespace halyard::capi {
namespace {

// Stands for an error that there was no memory to hold. Only its address is used.
halyard_error unallocated;

}  // namespace

halyard_error* new_error(const Status& failure) noexcept try {
  return new halyard_error{failure, failure.message()};
} catch (const std::bad_alloc&) {
  return &unallocated;
}

Status status_of(const halyard_error* error) noexcept {
  if (error == &unallocated) {
    return Status::out_of_host_memory();
  }
  return error ? error->status : Status();
}

Status take_error(halyard_error* error) noexcept {
  Status status = status_of(error);
  halyard_error_release(error);
  return status;
}

}  // namespace halyard::capi

using namespace halyard;
using namespace halyard::capi;

HALYARD_API const char* halyard_version() { return version(); }

HALYARD_API halyard_error* halyard_error_create(halyard_code code, const char* message) {
  return guard(__func__, [&] {
    return Status(choice_of(code, Code::invalid_argument, Code::internal, "code of failure"),
                  std::string(text_of(message, "the message")));
  });
}

HALYARD_API halyard_code halyard_error_code(const halyard_error* error) {
  return static_cast<halyard_code>(status_of(error).code());
}

HALYARD_API const char* halyard_error_message(const halyard_error* error) {
  if (error == &unallocated) {
    return "the host is out of memory";
  }
  return error ? error->message.c_str() : "";
}

HALYARD_API void halyard_error_release(halyard_error* error) {
  if (error != &unallocated) {
    delete error;
  }
}
