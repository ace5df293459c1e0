// The weights that a program keeps outside its own file. Link Halyard::runtime.
#pragma once

#include "halyard/tensor.hpp"

namespace halyard {

namespace detail {
struct ParameterState;
struct ParametersState;
}  // namespace detail

// Reports how many bytes have been loaded, out of those requested so far. The sink runs on any
// thread, one call at a time. It must not call the program, and it is not called after the program
// is destroyed. An error or an exception from the sink fails the load, and every later load of the
// same program.
using ProgressSink = std::function<Status(uint64_t done, uint64_t total)>;

// The bytes of one named parameter, which any thread may read. The handle keeps the parameter's
// file open. The views that it returns are valid as long as the handle exists.
class HALYARD_API Parameter : public detail::Handle<const detail::ParameterState> {
 public:
  std::string_view name() const;
  uint64_t size() const;  // in bytes
  // The element type as the file's format spells it, such as "BF16" or "Q4_K". If the file records
  // no type, both the type and the shape are empty.
  std::string_view type() const;
  // The same type as an Element, if Element has a name for it.
  std::optional<Element> element() const;
  // The extents in elements, outermost first.
  std::span<const uint64_t> shape() const;
  // A splat is a parameter whose file stores only a short pattern, which is repeated. This returns
  // that pattern, and is empty for any other parameter.
  std::span<const std::byte> splat() const;

  // Fills the target with the parameter's bytes from `offset` on, and blocks until that is done.
  // The read fails if the file has been rewritten since it was opened.
  Status read(std::span<std::byte> target, uint64_t offset = 0) const;
};

enum class ParameterMode : uint32_t {
  file,     // reads each parameter when a program asks for it
  preload,  // reads all parameters on opening, after which the file may change
  mmap,     // maps the file; calls fail once the file has changed
  update,   // as `file`, and a program's writes to a parameter go to the file
};

// A parameter in the application's memory. `owner` is kept until nothing needs the bytes. A device
// may use the bytes without a copy, if their address is a multiple of 64 and they are not writable.
struct MemoryParameter {
  std::string name;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner{};
  bool writable = false;  // whether a program may write to the bytes
  // The element type and the shape are optional. They appear in listings, and in the error for a
  // parameter of the wrong length.
  std::optional<Element> element{};
  std::vector<uint64_t> shape{};
};

// A set of parameters with distinct names, which any number of programs and threads can share. A
// program refuses a parameter that is shorter or longer than it expects, or whose file has been
// rewritten since it was opened.
class HALYARD_API Parameters : public detail::Handle<const detail::ParametersState> {
 public:
  // Opens an .irpa, .safetensors or .gguf file, or the .json index of a sharded .safetensors. The
  // contents decide the format, and are checked as untrusted input. Only ParameterMode::preload
  // calls `progress`.
  static Result<Parameters> open(const std::filesystem::path& path,
                                 ParameterMode mode = ParameterMode::file,
                                 const ProgressSink& progress = {});
  // Whether the path names a regular file that starts like one of those formats. This reads only
  // the first bytes, so `open` may still refuse the file.
  static bool recognises(const std::filesystem::path& path);
  // Returns the files that an index of shards names, without opening them. The list is empty for
  // any other file, and for an index that cannot be read.
  static std::vector<std::filesystem::path> shards_of(const std::filesystem::path& path);
  static Result<Parameters> from_memory(List<MemoryParameter> parameters);
  // Returns the same parameters, but a program now accepts one that is longer than it expects, and
  // reads only the start. A parameter that is too short, or whose file has changed, is still
  // refused.
  Result<Parameters> unchecked() const;

  // Returns "irpa", "safetensors", "gguf" or "memory".
  std::string_view format() const;
  // Returns the parameters in the order of their bytes, followed by any splats.
  std::vector<Parameter> entries() const;
  bool contains(std::string_view name) const;
  // If no parameter has that name, this returns Code::not_found, and lists the nearest names.
  Result<Parameter> find(std::string_view name) const;
};

// Parameters under a scope. A program asks for each parameter by scope and name. Several sets may
// share a scope, provided that no name which the program asks for is in two of them. The empty
// scope has no special meaning.
struct ScopedParameters {
  std::string scope;
  Parameters parameters;
};

}  // namespace halyard
