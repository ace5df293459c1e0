#include "hooks/identity.hpp"

#include "hooks/hooks.hpp"

namespace halyard::detail {

std::string Identity::name() const {
  const std::lock_guard lock(per_process<LayerList>().identity_mutex);
  return name_ ? *name_ : std::string();
}

void Identity::set_name(std::string_view name) const { layers::Hooks().rename(*this, name); }

void Identity::report_destruction() { layers::Hooks().retire(*this); }

}  // namespace halyard::detail
