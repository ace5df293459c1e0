// The syntax of --input, --expected_output and --output. Parsing touches no file and no device.
#pragma once

#include <variant>

#include "formats/tensor/tensor.hpp"

namespace halyard::formats {

// "2x2xf32=1 2 3 4", "&4xf32", or a bare number, which is an i32 or f32 of rank 0.
struct Literal {
  TensorType type;
  std::vector<std::byte> elements;  // all of them, one to repeat, or none for zeros
};

// "@f.npy", "+f.npy", "*f.npy", "4xf32=@f.bin" or "4xf32=+f.bin".
struct FileValue {
  enum class Take { first, next, rest };

  std::filesystem::path path;
  Take take = Take::first;
  std::optional<TensorType> type;  // raw data and opaque elements need one
};

struct NullValue {};     // "(null)"
struct IgnoredValue {};  // "(ignored)"

using ValueSpec = std::variant<Literal, FileValue, NullValue, IgnoredValue>;

// A bare number gets the type `scalar` if that is given, and otherwise i32 or f32.
Result<ValueSpec> parse_value(std::string_view text, std::optional<ElementType> scalar = {});

// For each position in a list of values, the type of number that it takes, or nothing if it takes a
// tensor.
using ScalarTypes = std::span<const std::optional<ElementType>>;

// Parses a list of values for those positions. A "*file" fills an unknown number of positions, so
// the values after it are matched from the end.
Result<std::vector<ValueSpec>> parse_values(std::span<const std::string> texts,
                                            ScalarTypes scalars);

// The position, among `count`, that the value at `index` fills. It is unknown for a "*file" value,
// and for a value between two of those.
std::optional<size_t> position_of(std::span<const std::string> texts, size_t index, size_t count);

// "", "-", "@file" or "+file".
struct OutputSpec {
  enum class Action { drop, print, write, append };

  Action action = Action::print;
  std::filesystem::path path;
};

Result<OutputSpec> parse_output(std::string_view text);

}  // namespace halyard::formats
