// Lets a run clear up before Ctrl-C, or another request to end, takes effect.
#pragma once

namespace halyard::tools {

// Its destructor raises any signal that came while it lived.
class DeferredInterruption {
 public:
  DeferredInterruption();
  DeferredInterruption(const DeferredInterruption&) = delete;
  DeferredInterruption& operator=(const DeferredInterruption&) = delete;
  ~DeferredInterruption();

  static bool requested();
};

}  // namespace halyard::tools
