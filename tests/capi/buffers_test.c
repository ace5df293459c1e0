/* Buffers, mappings and tensors. */
#include <string.h>

#include "check.h"

static void bytes_are_written_read_and_mapped(halyard_device* device) {
  halyard_buffer* buffer;
  halyard_buffer_info info = {sizeof(info)};
  char found[3];
  OK(halyard_buffer_upload(device, "abcdefgh", 8, HALYARD_MEMORY_MAPPABLE, &buffer));
  OK(halyard_buffer_set_name(buffer, "letters"));
  OK(halyard_buffer_get_info(buffer, &info));
  CHECK(info.length == 8 && info.imported_address == NULL);
  CHECK(info.flags == (HALYARD_BUFFER_MAPPABLE | HALYARD_BUFFER_FAST_TO_READ));
  OK(halyard_buffer_write(buffer, 2, "XY", 2));
  OK(halyard_buffer_read(buffer, 1, found, 3));
  CHECK(memcmp(found, "bXY", 3) == 0);
  FAILS(halyard_buffer_read(buffer, 6, found, 3), HALYARD_OUT_OF_RANGE, "");
  REFUSED(halyard_buffer_write(buffer, 0, NULL, 2), "the bytes is NULL, but the count is 2");

  halyard_mapping* mapping;
  void* bytes;
  uint64_t length;
  REFUSED(halyard_mapping_create(buffer, 0, 0, 1, &mapping), "not a halyard_map_access");
  REFUSED(halyard_mapping_create(buffer, HALYARD_MAP_READ, 0, -2, &mapping), "length -2");
  OK(halyard_mapping_create(buffer, HALYARD_MAP_READ_WRITE, 5, HALYARD_WHOLE, &mapping));
  OK(halyard_mapping_invalidate(mapping));
  OK(halyard_mapping_get_bytes(mapping, &bytes, &length));
  CHECK(length == 3 && memcmp(bytes, "fgh", 3) == 0);
  *(char*)bytes = 'Z';
  OK(halyard_mapping_flush(mapping));
  CHECK(buffer_holds(buffer, "abXYeZgh", 8));
  halyard_buffer_release(buffer);
  OK(halyard_mapping_get_bytes(mapping, &bytes, NULL));
  CHECK(memcmp(bytes, "Zgh", 3) == 0);
  halyard_mapping_release(mapping);
}

static void imported_memory_is_released_once(halyard_device* device) {
  _Alignas(64) static char memory[64] = "before";
  halyard_buffer* buffer;
  halyard_buffer_info info = {sizeof(info)};
  halyard_semaphore* released = new_semaphore();
  OK(halyard_buffer_import(device, memory, 64, signal_release, released, &buffer));
  OK(halyard_buffer_write(buffer, 0, "after", 6));
  CHECK(same_text(memory, "after") && value_of(released) == 0);
  halyard_buffer_release(buffer);
  await_release(released);

  OK(halyard_buffer_import_constant(device, memory, 64, NULL, NULL, &buffer));
  OK(halyard_buffer_get_info(buffer, &info));
  CHECK(info.imported_address == memory && (info.flags & HALYARD_BUFFER_CONSTANT));
  FAILS(halyard_buffer_write(buffer, 0, "never", 6), HALYARD_FAILED_PRECONDITION, "constant");
  halyard_buffer_release(buffer);

  released = new_semaphore();
  REFUSED(halyard_buffer_import(NULL, memory, 8, signal_release, released, &buffer), "NULL");
  await_release(released);
  released = new_semaphore();
  REFUSED(halyard_buffer_import_constant(device, memory, 8, signal_release, released, NULL),
          "NULL");
  await_release(released);
}

static void a_tensor_knows_its_shape_bytes_and_device(halyard_device* device) {
  const int32_t elements[] = {1, 2, 3, 4, 5, 6};
  const uint64_t shape[] = {2, 3};
  halyard_tensor* tensor;
  halyard_tensor_info info = {sizeof(info)};
  REFUSED(halyard_tensor_upload(device, HALYARD_ELEMENT_I32, shape, 2, elements, 20, &tensor), "");
  OK(halyard_tensor_upload(device, HALYARD_ELEMENT_I32, shape, 2, elements, 24, &tensor));
  OK(halyard_tensor_get_info(tensor, &info));
  CHECK(info.element == HALYARD_ELEMENT_I32);
  CHECK(info.rank == 2 && info.shape[0] == 2 && info.shape[1] == 3);
  int32_t found[6];
  REFUSED(halyard_tensor_read(tensor, HALYARD_ELEMENT_F32, found, 24), "f32");
  REFUSED(halyard_tensor_read(tensor, HALYARD_ELEMENT_I32, found, 20), "");

  halyard_range range;
  halyard_device* of_tensor;
  halyard_device* of_buffer;
  bool answer;
  OK(halyard_tensor_get_range(tensor, &range));
  OK(halyard_tensor_get_device(tensor, &of_tensor));
  halyard_tensor_release(tensor);
  CHECK(range.offset == 0 && range.length == 24 && buffer_holds(range.buffer, elements, 24));
  OK(halyard_buffer_get_device(range.buffer, &of_buffer));
  OK(halyard_device_is_same(of_tensor, device, &answer));
  CHECK(answer);
  OK(halyard_device_is_same(of_buffer, device, &answer));
  CHECK(answer);
  OK(halyard_device_can_bind(device, range.buffer, &answer));
  CHECK(answer);

  OK(halyard_tensor_wrap(&range, HALYARD_ELEMENT_SI32, NULL, 0, NULL, &tensor));
  OK(halyard_tensor_read(tensor, HALYARD_ELEMENT_SI32, found, 4));
  CHECK(found[0] == 1);
  halyard_tensor_release(tensor);
  range.offset = range.length = 4;
  REFUSED(halyard_tensor_wrap(&range, HALYARD_ELEMENT_I32, NULL, 0, NULL, &tensor), "64");
  halyard_buffer_release(range.buffer);
  halyard_device_release(of_tensor);
  halyard_device_release(of_buffer);
}

void test_buffers(void) {
  halyard_device* device = open_cpu();
  bytes_are_written_read_and_mapped(device);
  imported_memory_is_released_once(device);
  a_tensor_knows_its_shape_bytes_and_device(device);
  halyard_device_release(device);
}
