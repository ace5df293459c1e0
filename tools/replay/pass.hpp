// Makes one pass through a capture: gives each record to the players, and checks their results.
#pragma once

#include <chrono>
#include <deque>

#include "replay/difference.hpp"
#include "replay/player.hpp"
#include "replay/survey.hpp"

namespace halyard::tools::replay {

// The inputs that every pass shares.
struct PassInputs {
  capture::RecordFile& file;
  capture::ExternalFiles& external;
  const Selection& selection;
  uint64_t last_position;
  FloatTolerance tolerance;
};

// Counts for the selected part of the capture.
struct Tally {
  uint64_t operations = 0;
  uint64_t reads = 0;
  uint64_t bytes_read = 0;
  uint64_t differing_reads = 0;
  uint64_t failures = 0;  // these two count what precedes it too
  bool devices_differ = false;
  std::chrono::steady_clock::duration busy{};  // while any operation was in flight

  bool clean() const { return differing_reads == 0 && failures == 0 && !devices_differ; }
};

class Pass {
 public:
  // Given two environments, the pass compares them.
  Pass(const PassInputs& inputs, std::span<Environment> environments);

  // Prints each finding, and throws if the replay cannot go on.
  Tally run();

 private:
  using Clock = std::chrono::steady_clock;

  void play(const capture::Device& record);
  void play(const capture::Buffer& record);

  void play(const capture::Loaded& record);
  void play(const capture::Name& record);
  void play(const capture::Release& record);
  void play(const capture::Write& record);
  void play(const capture::Read& record);
  void play(const capture::Start& record);
  void play(const capture::Complete& record);
  // The other records only describe what the program did, and need no replay.
  void play(const auto&) {}

  std::string_view load(const capture::Piece& piece);
  Status finish(const capture::Operation& operation);
  void judge(const capture::Operation& operation, const Status& outcome,
             const capture::Complete* recorded);

  const PassInputs& inputs_;
  capture::Reader reader_;
  std::deque<Player> players_;
  // The operations between their Start and Complete records. A comparison finishes an operation at
  // its Start, and keeps the outcome here.
  std::map<capture::Id, Status> unfinished_;
  uint64_t recoveries_ = 0;
  uint64_t in_flight_ = 0;
  Clock::time_point busy_since_;
  bool stopped_ = false;
  Tally tally_;
};

}  // namespace halyard::tools::replay
