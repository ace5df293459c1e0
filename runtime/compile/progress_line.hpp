// A line on a terminal that appears once a compilation proves long, and is gone when it ends.
#pragma once

#include <chrono>
#include <string>

namespace halyard::compile {

class ProgressLine {
 public:
  // It draws nothing unless it is wanted and standard error is a terminal.
  ProgressLine(bool wanted, std::string name);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  void set_stage(std::string stage) { stage_ = std::move(stage); }
  // Call this several times a second.
  void update();
  void erase();

 private:
  bool enabled_;
  std::string name_;
  std::string stage_ = "starting";
  std::string shown_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace halyard::compile
