// Prints or saves results, as a list of outputs says.
#pragma once

#include <map>

#include "formats/tensor/atomic_file.hpp"
#include "formats/tensor/file_format.hpp"
#include "formats/tensor/value_syntax.hpp"

namespace halyard::formats {

// A file whose name ends in .npy gets a header before each tensor. Any other file gets only the
// elements.
class ResultWriter {
 public:
  using Printer = std::function<Status(size_t index)>;

  // Checks the files, so that a bad path is found before any work is done.
  static Result<ResultWriter> open(std::span<const OutputSpec> outputs);

  // Call this once, with one result for each output. It prints, and writes to pipes, devices and
  // temporary files, but changes no existing file.
  Status write(std::span<const Tensor> results, const Printer& print);
  // Call this next, with the same results. It appends to the files and replaces them.
  Status commit(std::span<const Tensor> results);

 private:
  struct Destination {
    OutputSpec spec;
    FileFormat format = FileFormat::raw;
    size_t target = 0;  // the index in targets_, if it has a path
  };

  // A file that gets results. Outputs that name the same file share one Target.
  struct Target {
    std::filesystem::path path;        // with links followed, if it is a regular file
    std::unique_ptr<AtomicFile> file;  // null if results are only appended to it
    std::vector<size_t> results{};
  };

  Status add_target(Destination& destination, std::map<std::filesystem::path, size_t>& known);
  Status while_writing(const Target& target, const Status& status) const;

  std::vector<Destination> destinations_;
  std::vector<Target> targets_;
};

}  // namespace halyard::formats
