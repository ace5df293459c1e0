#include "halyard/status.hpp"

namespace halyard {

// An error has at most two links. The outer link holds all the context, and the inner link holds
// the cause.
struct Status::Error {
  Code code;
  std::string text;
  std::shared_ptr<const Error> inner;
  const char* literal = nullptr;  // replaces `text` in out_of_host_memory, which cannot allocate

  std::string_view view() const { return literal ? std::string_view(literal) : text; }
};

const Status& Status::out_of_host_memory() noexcept {
  // The error is never destroyed, because core threads outlive main.
  union Permanent {
    Permanent() : parts{{Code::out_of_memory, {}, nullptr, "the host is out of memory"}, {}} {
      parts.status.error_ = {std::shared_ptr<void>(), &parts.error};
    }
    ~Permanent() {}

    struct {
      Error error;
      Status status;
    } parts;
  };
  static const Permanent permanent;
  return permanent.parts.status;
}

Status::Status(Code code, std::string cause) {
  if (code == Code::ok) {
    return;
  }
  try {
    error_ = std::make_shared<Error>(Error{code, std::move(cause), nullptr});
  } catch (const std::bad_alloc&) {
    *this = out_of_host_memory();
  }
}

Code Status::code() const { return ok() ? Code::ok : error_->code; }

std::string_view Status::cause() const {
  if (ok()) {
    return {};
  }
  return (error_->inner ? error_->inner : error_)->view();
}

std::string Status::message() const {
  if (ok()) {
    return {};
  }
  return (error_->inner ? error_->text + ": " : std::string()).append(cause());
}

Status Status::with_context(std::string context) const try {
  if (ok()) {
    return {};
  }
  // Contexts merge into one link, so that destroying a long chain cannot exhaust the stack.
  if (error_->inner) {
    context += ": " + error_->text;
  }
  Status outer;
  outer.error_ = std::make_shared<Error>(
      Error{error_->code, std::move(context), error_->inner ? error_->inner : error_});
  return outer;
} catch (const std::bad_alloc&) {
  return *this;
}

void Status::check() const {
  if (!ok()) {
    throw Exception(*this);
  }
}

Exception::Exception(Status status)
    : std::runtime_error(status.message()), status_(std::move(status)) {}

const char* version() { return HALYARD_VERSION; }

}  // namespace halyard
