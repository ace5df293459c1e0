// How one program uses its parameters, and whether that agrees with what they are.
#pragma once

#include <map>

#include "parameters/program_types.hpp"

namespace halyard::parameters {

// Only the program's start-up and its calls use it, and those take turns.
class Usage {
 public:
  // The span lies in the entry. A read during start-up is judged by `end_start_up`, once all the
  // parts of the entry are known.
  Status note_read(std::string_view scope, const Entry& entry, uint64_t offset, uint64_t length);
  // The program has a buffer over the entry's own bytes.
  void note_use_in_place(const Entry& entry);

  // Refuses a parameter that is longer than the program's, or evidently of another type.
  Status end_start_up(std::span<const vm::ModulePtr> modules);
  // Refuses a call if a file that the program uses in place has changed.
  Status check_mapped_files() const;

 private:
  struct Reads {
    std::string scope;
    const Entry* entry;
    std::set<std::pair<uint64_t, uint64_t>> spans{};  // each is a start and an end
  };

  Status check_type(const Entry& entry, uint64_t length);

  bool started_ = false;
  std::vector<Reads> start_up_;  // in the order of first use
  std::map<const Entry*, size_t> places_;
  std::set<Element> supplied_;
  std::vector<vm::ModulePtr> modules_;
  std::optional<ProgramTypes> types_;             // found when they are first needed
  std::map<const Source*, const Entry*> mapped_;  // with an entry for errors to name
};

}  // namespace halyard::parameters
