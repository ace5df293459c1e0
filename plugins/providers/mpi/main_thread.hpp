// MPI has to be finalised by the thread that initialised it. The thread that opens the first
// channel may end long before the process, so the provider does both on a thread of its own.
#pragma once

#include <future>
#include <thread>

namespace halyard::mpi {

// Never destroyed, because its thread waits until the process ends.
class MainThread {
 public:
  // Starts to initialise MPI. Throws if the thread cannot start.
  MainThread();

  // Throws if the initialisation failed.
  void wait_until_initialised();
  // Blocks until MPI is finalised, which the application may have done already. Call it once.
  void finalise();

 private:
  std::promise<int> initialised_;
  std::promise<void> may_finalise_;
  std::future<int> outcome_ = initialised_.get_future();
  std::future<void> permission_ = may_finalise_.get_future();
  std::thread thread_;
};

}  // namespace halyard::mpi
