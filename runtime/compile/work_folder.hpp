// The folder of one compilation's temporary files.
//
// Its owner removes it. If the owner is killed, the compile step's process removes it, and if both
// are killed, the next compilation does.
#pragma once

#include "compile/folders.hpp"

namespace halyard::compile {

class WorkFolder {
 public:
  // Makes an empty folder under `parent`, and holds a lock on a file beside it, whose name adds
  // ".lock". While another holds the folder of that name, this waits and runs `tick`, whose error
  // ends the wait. If that holder stops renewing its claim, as after Ctrl-Z, a new name is used.
  static Result<std::unique_ptr<WorkFolder>> claim(const fs::path& parent, const std::string& name,
                                                   const std::function<Status()>& tick);
  // Makes one with a new name in the system's folder for temporary files.
  static Result<std::unique_ptr<WorkFolder>> make_temporary();
  // Removes each folder under `parent` that nobody holds.
  static void remove_abandoned(const fs::path& parent);

  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const fs::path& path() const { return path_; }
  // A child process that inherits this descriptor keeps the folder claimed.
  int lock() const { return lock_.get(); }
  // Shows those who wait for the folder that its holder is still at work.
  void renew_claim() const;

 private:
  WorkFolder(fs::path path, detail::Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  // The result is null if another holds the folder.
  static Result<std::unique_ptr<WorkFolder>> try_claim(const fs::path& path);
  static Result<std::unique_ptr<WorkFolder>> claim_new_name(const fs::path& parent);

  fs::path path_;
  detail::Descriptor lock_;
};

}  // namespace halyard::compile
