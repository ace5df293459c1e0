// How one program uses its parameters, and whether that agrees with what they are.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "parameters/catalogue.hpp"

namespace halyard::parameters {

// Start-up uses this on one thread. After that, any number of calls may use it at once.
class Usage {
 public:
  // The span lies in the entry. A read during start-up is judged by `end_start_up`, once all the
  // parts of the entry are known.
  void note_read(std::string_view scope, const Entry& entry, uint64_t offset, uint64_t length);
  // The program has a buffer over the entry's own bytes.
  void note_use_in_place(const Entry& entry);

  // Refuses a parameter that is longer than the program's.
  Status end_start_up();
  // Refuses a call if a file that the program uses in place has changed.
  Status check_mapped_files() const;

 private:
  struct Reads {
    std::string scope;
    const Entry* entry;
    std::set<std::pair<uint64_t, uint64_t>> spans{};  // each is a start and an end
  };

  bool started_ = false;
  std::vector<Reads> start_up_;  // in the order of first use
  std::map<const Entry*, size_t> places_;
  // The files that are used in place, each with an entry for errors to name. Most programs map all
  // of theirs during start-up, and then a call checks them without a lock.
  using MappedFiles = std::map<const Source*, const Entry*>;
  MappedFiles mapped_at_start_up_;
  std::atomic<bool> has_mapped_since_ = false;
  mutable std::mutex mutex_;
  MappedFiles mapped_since_;
};

}  // namespace halyard::parameters
