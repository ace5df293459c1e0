#include "vm/object.hpp"

#include "support/thread_spares.hpp"

namespace halyard::vm {

// NOLINTNEXTLINE(misc-new-delete-overloads): its match is the one with a size.
void* Object::operator new(size_t size) { return detail::ThreadSpares::take(size); }

void Object::operator delete(void* block, size_t size) {
  detail::ThreadSpares::give_back(block, size);
}

}  // namespace halyard::vm
