// Tells listeners that a value is complete. A listener may complete another value, and so on
// without limit. To avoid unbounded recursion, the outermost call on a thread resolves them all in
// a loop.
//
// This is not a Cascade, because listeners are application code. A listener may block, and then the
// loop has to nest, whereas the steps of a cascade wait for the outermost cascade to end.
#pragma once

namespace halyard {
class Completion;
}

namespace halyard::detail {

class Listener;

// Resolves a list of listeners that is linked through Listener::next. If the list has several
// listeners, the `source` handle must outlive them.
void deliver(const Completion& source, Listener* listeners);

// Call this before blocking. It resolves the listeners that the running listener has triggered,
// because the thread may be about to wait for their results. Other pending listeners keep their
// place in line: they may depend on the running listener, and would pile up on its stack.
void deliver_postponed();

}  // namespace halyard::detail
