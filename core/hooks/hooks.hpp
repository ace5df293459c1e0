// Calls one hook of every attached layer. Each folder's layer_events.cpp is built on this.
#pragma once

#include <algorithm>

#include "base/process.hpp"
#include "hooks/identity.hpp"
#include "hooks/layer_list.hpp"
#include "support/error.hpp"

namespace halyard::detail::layers {

inline uint32_t flag_if(bool condition, uint32_t flag) { return condition ? flag : 0; }

// A Status in the form that hooks take. The view is valid while this object lives.
class Outcome {
 public:
  explicit Outcome(const Status& status);

  hy_layer_outcome view(uint32_t flags = 0) const {
    return {static_cast<uint32_t>(code_), flags, cause_ ? cause_ : message_.c_str()};
  }

 private:
  Code code_;
  std::string message_;
  const char* cause_ = nullptr;  // replaces the message if there was no memory to build it
};

// Holds the list of layers locked for one event. No layer is attached or detached meanwhile, so
// every layer that is told of the event has been introduced to the objects that the event mentions.
class Hooks {
 public:
  // Calls the hook of each layer in turn, and stops at the first error.
  template <class Hook, class... Arguments>
  Status ask(Hook hy_layer::* hook, Arguments... arguments) const {
    for (const NumberedLayer* layer : list_.in_order) {
      if (layer->table.*hook) {
        HALYARD_TRY(adopt((layer->table.*hook)(layer->table.self, arguments...)));
      }
    }
    return {};
  }

  template <class Hook>
  bool any_has(Hook hy_layer::* hook) const {
    return std::ranges::any_of(list_.in_order, [&](auto* layer) { return layer->table.*hook; });
  }

  // Calls the hook of every layer.
  template <class Hook, class... Arguments>
  void tell(Hook hy_layer::* hook, Arguments... arguments) const {
    tell_between(0, UINT32_MAX, hook, arguments...);
  }

  // Describes the object to the layers that do not know it yet, and returns its id. The name in
  // `object` is used until the application sets another.
  uint64_t introduce(const Identity& identity, hy_layer_object object) const;
  void rename(const Identity& identity, std::string_view name) const;
  void retire(Identity& identity) const;

 private:
  // Calls the hook of the layers whose number is above `after`, and at most `last`.
  template <class Hook, class... Arguments>
  void tell_between(uint32_t after, uint32_t last, Hook hy_layer::* hook,
                    Arguments... arguments) const {
    for (const NumberedLayer* layer : list_.in_order) {
      if (layer->table.*hook && layer->number > after && layer->number <= last) {
        (layer->table.*hook)(layer->table.self, arguments...);
      }
    }
  }

  LayerList& list_ = per_process<LayerList>();
  std::shared_lock<LayerListMutex> lock_{list_.mutex};
};

}  // namespace halyard::detail::layers
