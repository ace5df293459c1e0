#include "main_thread.hpp"

#include <fmt/core.h>

#include <csignal>
#include <system_error>

#include "transfer.hpp"

namespace halyard::mpi {
namespace {

// Leaves the application's signals to its own threads. Faults stay unblocked, since they have to
// reach the thread that caused them.
void block_signals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

}  // namespace

MainThread::MainThread() {
  try {
    thread_ = std::thread([this] {
      block_signals();
      pthread_setname_np(pthread_self(), "halyard-mpi");
      int level = 0;
      initialised_.set_value(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level));
      permission_.wait();
      int finalised = 0;
      MPI_Finalized(&finalised);
      if (finalised == 0) {
        MPI_Finalize();
      }
    });
  } catch (const std::system_error& error) {
    throw plugin::Error(HY_OUT_OF_MEMORY,
                        fmt::format("cannot start the thread halyard-mpi: {}", error.what()));
  }
}

void MainThread::wait_until_initialised() { check(outcome_.get(), "MPI_Init_thread"); }

void MainThread::finalise() {
  may_finalise_.set_value();
  thread_.join();
}

}  // namespace halyard::mpi
