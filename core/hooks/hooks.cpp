#include "hooks/hooks.hpp"

namespace halyard::detail::layers {

Outcome::Outcome(const Status& status) : code_(status.code()) {
  try {
    message_ = status.message();
  } catch (const std::bad_alloc&) {
    cause_ = status.cause().data();  // the cause is a whole string, so a NUL follows it
  }
}

uint64_t Hooks::introduce(const Identity& identity, hy_layer_object object) const {
  const uint32_t newest = list_.in_order.empty() ? 0 : list_.in_order.back()->number;
  if (identity.newest_layer_.load(std::memory_order_acquire) >= newest) {
    return identity.id();
  }
  const std::lock_guard lock(list_.identity_mutex);
  object.size = sizeof(object);
  object.id = identity.id();
  object.fd = object.kind == HY_OBJECT_FILE ? object.fd : -1;
  if (identity.name_ || !object.name) {
    object.name = identity.name_ ? identity.name_->c_str() : "";
  }
  tell_between(identity.newest_layer_, newest, &hy_layer::introduce, &object);
  identity.newest_layer_.store(newest, std::memory_order_release);
  return identity.id();
}

void Hooks::rename(const Identity& identity, std::string_view name) const {
  auto copy = std::make_unique<std::string>(name.substr(0, name.find('\0')));
  const std::lock_guard lock(list_.identity_mutex);
  identity.name_.swap(copy);
  tell_between(0, identity.newest_layer_, &hy_layer::renamed, identity.id(),
               identity.name_->c_str());
}

void Hooks::retire(Identity& identity) const {
  tell_between(0, identity.newest_layer_.exchange(0), &hy_layer::destroyed, identity.id());
}

}  // namespace halyard::detail::layers
