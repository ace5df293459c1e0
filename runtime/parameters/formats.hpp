// The formats of parameter files. Their readers trust nothing, and give each entry all but its
// source. Errors leave the file's name to the caller.
#pragma once

#include <map>

#include "parameters/catalogue.hpp"
#include "parameters/cursor.hpp"

namespace halyard::parameters {

enum class Format { irpa, gguf, safetensors, shard_index };

// How much of a file's start these two want, if it has that much.
inline constexpr size_t telling_bytes = 64;
std::optional<Format> recognise(std::string_view first_bytes);
// What a file that was not recognised seems to be.
Status explain_unrecognised(std::string_view first_bytes);

// Each starts at the start of the file.
Status read_irpa(Cursor& file, Catalogue& catalogue);
Status read_gguf(Cursor& file, Catalogue& catalogue);
Status read_safetensors(Cursor& file, Catalogue& catalogue);

// The names that each shard holds, by its path from the index's folder.
using ShardIndex = std::map<std::filesystem::path, std::vector<std::string>>;
Result<ShardIndex> read_shard_index(Cursor& file);

// Gives an archive's entry the type and shape that iree-turbine records, if the next `length` bytes
// are such a record and agree with the entry's size. Other writers may put anything there.
void read_turbine_metadata(Cursor& file, uint64_t length, Entry& entry);

// The type as safetensors would spell it, or null if there is none.
const StoredType* stored_type_of(Element element);

// The bytes that an entry's type and shape take.
Result<uint64_t> stored_size(const Entry& entry);

// Moves an entry's offset from `base` to the start of the file, if the file has all of its bytes.
Status place(Entry& entry, uint64_t base, uint64_t file_size);

}  // namespace halyard::parameters
