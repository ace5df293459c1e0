// The public names of objects, and scopes.
#include "commands/recording.hpp"
#include "device/device_state.hpp"
#include "halyard/debug.hpp"
#include "plugins/layers.hpp"

namespace halyard {

using detail::Access;

void Device::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->device().identity().set_name(name);
  }
}

void Semaphore::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

void Buffer::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

void Executable::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity().set_name(name);
  }
}

void CommandBuffer::set_name(std::string_view name) const {
  if (*this) {
    Access::state(*this)->identity.set_name(name);
  }
}

Scope::Scope(std::string_view name)
    : id_(detail::layers::active() ? detail::layers::scope_begin(name) : 0) {}

Scope::~Scope() {
  if (id_ != 0) {
    detail::layers::scope_end(id_);
  }
}

}  // namespace halyard
