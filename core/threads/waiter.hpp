#pragma once

#include "halyard/driver.h"

// A thread that waits for a fence, and can do other work until the wait is over.
struct hy_waiter {
  // True once the thread has no more reason to wait.
  virtual bool interrupted() = 0;

 protected:
  ~hy_waiter() = default;
};
