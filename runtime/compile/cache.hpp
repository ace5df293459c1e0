// The user's cache of compiled models. Under its folder, compiled-v1/ holds:
//
//   entries/KEY/NAME/   record.json, program.vmfb and perhaps weights.safetensors
//   digests/            the digests of large files, for FileDigests
//   work/               a WorkFolder for each compilation that is running
//
// KEY stands for all that is known before compiling: the source's bytes, the options and the
// device. A record lists the other files that turned out to matter, such as external weights and
// the compiler, so one key can have several entries. NAME is the digest of the record.
//
// An entry is made in a work folder, and enters the cache in one rename. It never changes after
// that, so a reader takes no lock, and keeps whatever it has opened.
#pragma once

#include <optional>

#include "compile/digest.hpp"
#include "halyard/compile.hpp"

namespace halyard::compile {

inline constexpr char program_file[] = "program.vmfb";
inline constexpr char weights_file[] = "weights.safetensors";

// A file besides the source whose change makes an entry stale.
struct Dependency {
  fs::path path;  // if it is relative, it starts from the source's folder
  std::string digest;
  std::string stamp;
};

// The work that went into an entry. It is no part of the key, since more of it does no harm.
struct Effort {
  // A check on seeded inputs may have been impossible, where one on examples is not.
  enum class Check { off, on_seeded_inputs, complete };

  Check check = Check::off;
  std::optional<std::string> tuned_for{};  // the types of the examples
};

struct Entry {
  CompileReport report;
  Effort effort;
  fs::path source;
  // Whether a copy of the source in another folder would read other files than those listed.
  bool is_tied_to_source = false;
  std::string device;
  std::vector<Dependency> dependencies{};
  detail::Descriptor program{};
  detail::Descriptor weights{};
};

class Cache {
 public:
  // Finds the cache from the environment, and makes nothing. Code::unavailable says why there is no
  // cache that can be trusted, and Code::invalid_argument that a variable is malformed.
  static Result<Cache> locate();

  bool is_off() const { return limit_ == 0; }
  fs::path digests_folder() const { return root_ / "digests"; }
  fs::path work_folder() const { return root_ / "work"; }

  // Returns an entry that is whole, fresh and has had at least that effort, with its files open. A
  // tuned entry is preferred. Damaged entries are removed.
  Result<std::optional<Entry>> find(const std::string& key, const Effort& effort,
                                    const fs::path& source, const FileDigests& digests) const;
  // Moves `folder`, which holds the entry's open files, into the cache, and removes the entries
  // that were used longest ago until the cache is within its limit.
  Status store(const std::string& key, const Entry& entry, const fs::path& folder,
               const std::function<Status()>& interrupt_check) const;

  CacheInfo describe() const;
  Status clear() const;

 private:
  Cache(fs::path root, uint64_t limit) : root_(std::move(root)), limit_(limit) {}
  void trim(const fs::path& newest) const;

  fs::path root_;
  uint64_t limit_;
};

}  // namespace halyard::compile
