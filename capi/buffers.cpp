// Buffers and mappings.
#include "capi/values.hpp"

using namespace halyard;
using namespace halyard::capi;

HALYARD_API halyard_error* halyard_buffer_allocate(halyard_device* device, uint64_t length,
                                                   halyard_memory memory, halyard_buffer** buffer) {
  return give(__func__, buffer,
              [&] { return object_of(device).allocate(length, memory_of(memory)); });
}

HALYARD_API halyard_error* halyard_buffer_upload(halyard_device* device, const void* bytes,
                                                 uint64_t length, halyard_memory memory,
                                                 halyard_buffer** buffer) {
  return give(__func__, buffer,
              [&] { return object_of(device).upload(bytes_of(bytes, length), memory_of(memory)); });
}

HALYARD_API halyard_error* halyard_buffer_import(halyard_device* device, void* bytes,
                                                 uint64_t length, halyard_release_fn release,
                                                 void* context, halyard_buffer** buffer) {
  Context owner(release, context);
  return give(__func__, buffer, [&] {
    return object_of(device).import_host_memory(bytes_of(bytes, length), owner.share());
  });
}

HALYARD_API halyard_error* halyard_buffer_import_constant(halyard_device* device, const void* bytes,
                                                          uint64_t length,
                                                          halyard_release_fn release, void* context,
                                                          halyard_buffer** buffer) {
  Context owner(release, context);
  return give(__func__, buffer, [&] {
    return object_of(device).import_constant_memory(bytes_of(bytes, length), owner.share());
  });
}

HALYARD_API halyard_error* halyard_buffer_get_info(halyard_buffer* buffer,
                                                   halyard_buffer_info* info) {
  return guard(__func__, [&] {
    const Buffer& source = object_of(buffer);
    write_struct(info,
                 {.flags = flag_if(source.mappable(), HALYARD_BUFFER_MAPPABLE) |
                           flag_if(source.fast_to_read(), HALYARD_BUFFER_FAST_TO_READ) |
                           flag_if(source.is_constant(), HALYARD_BUFFER_CONSTANT),
                  .length = source.size(),
                  .imported_address = source.imported_address()},
                 "halyard_buffer_info");
  });
}

HALYARD_API halyard_error* halyard_buffer_get_device(halyard_buffer* buffer,
                                                     halyard_device** device) {
  return give(__func__, device, [&] { return object_of(buffer).device(); });
}

HALYARD_API halyard_error* halyard_buffer_set_name(halyard_buffer* buffer, const char* name) {
  return set_name(__func__, buffer, name);
}

HALYARD_API halyard_error* halyard_buffer_read(halyard_buffer* buffer, uint64_t offset,
                                               void* target, uint64_t length) {
  return guard(__func__, [&] { return object_of(buffer).read(bytes_of(target, length), offset); });
}

HALYARD_API halyard_error* halyard_buffer_write(halyard_buffer* buffer, uint64_t offset,
                                                const void* source, uint64_t length) {
  return guard(__func__, [&] { return object_of(buffer).write(bytes_of(source, length), offset); });
}

HALYARD_API void halyard_buffer_release(halyard_buffer* buffer) { delete buffer; }

HALYARD_API halyard_error* halyard_mapping_create(halyard_buffer* buffer, halyard_map_access access,
                                                  uint64_t offset, int64_t length,
                                                  halyard_mapping** mapping) {
  return give(__func__, mapping, [&] {
    return object_of(buffer).map(
        choice_of(access, MapAccess::read, MapAccess::read_write, "halyard_map_access"), offset,
        length_of(length));
  });
}

HALYARD_API halyard_error* halyard_mapping_get_bytes(halyard_mapping* mapping, void** bytes,
                                                     uint64_t* length) {
  return guard(__func__, [&] {
    const std::span<std::byte> view = object_of(mapping).bytes();
    need(bytes, "the place for the address") = view.data();
    if (length) {
      *length = view.size();
    }
  });
}

HALYARD_API halyard_error* halyard_mapping_flush(halyard_mapping* mapping) {
  return guard(__func__, [&] { return object_of(mapping).flush(); });
}

HALYARD_API halyard_error* halyard_mapping_invalidate(halyard_mapping* mapping) {
  return guard(__func__, [&] { return object_of(mapping).invalidate(); });
}

HALYARD_API void halyard_mapping_release(halyard_mapping* mapping) { delete mapping; }
