// Tells listeners that a value is complete. A listener may complete another value, and so on
// without limit, so the outermost call on a thread resolves them all in a loop.
//
// This is not a Cascade, because listeners are application code. They may block, and then the loop
// has to nest, whereas the steps of a cascade wait for the outermost cascade to end.
#pragma once

namespace halyard {
class Completion;
}

namespace halyard::detail {

class Listener;

// Takes a list linked through Listener::next. If it has several, the handle must outlive them.
void deliver(const Completion& source, Listener* listeners);

// Resolves what the running listener has released, since it may be about to wait for that. Other
// listeners keep their turn: they may depend on this one, and would pile up on its stack.
void deliver_postponed();

}  // namespace halyard::detail
