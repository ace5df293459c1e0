// Forking a process that has other threads.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace halyard::testing {

inline int running_thread_count() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    count += line.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

// GCC 12's AddressSanitizer does not lock its allocator around a fork, so the child hangs if
// another thread was in there. Other builds fork at once, in the midst of whatever is going on.
inline pid_t fork_child() {
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (running_thread_count() > 1 && std::chrono::steady_clock::now() < give_up) {
    std::this_thread::yield();
  }
#endif
  return fork();
}

}  // namespace halyard::testing
