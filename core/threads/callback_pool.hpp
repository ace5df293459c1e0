// The core threads that run callbacks, which may block. When callbacks hold up others, more threads
// start. Those end after a while without work.
#pragma once

#include <functional>
#include <memory>

#include "base/chain.hpp"
#include "halyard/status.hpp"

namespace halyard::detail {

// Work for a core thread. It carries its own link, so posting it cannot fail. Each post leads to
// one call of `call` or `call_without_thread`. Neither may throw, and either may destroy the
// object.
class Callback : public Link<Callback> {
 public:
  // On a core thread that holds no lock.
  virtual void call() = 0;
  // No thread can start, for this cause. It is called with no lock held, on the pool's supervisor
  // or at the end of a poster's cascade, so it must end the work without blocking.
  virtual void call_without_thread(const Status& /*cause*/) { call(); }
  // True if call_without_thread may block after all. Then only the supervisor calls it, so
  // start_callback_supervisor must have succeeded before the post.
  virtual bool needs_supervisor() const { return false; }

 protected:
  Callback();  // makes the pool, which may throw std::bad_alloc
  ~Callback() = default;
};

void post_callback(Callback& callback);
// Runs the task, and then destroys it. With no memory, it throws std::bad_alloc and posts nothing.
void post_callback(std::function<void()> task);

// The supervisor starts threads for callbacks that wait, and lasts as long as the process.
Status start_callback_supervisor();

// Drops an object of the application's. Inside a cascade, its destructor gets a core thread.
void release_owner(std::shared_ptr<const void> owner);

}  // namespace halyard::detail
