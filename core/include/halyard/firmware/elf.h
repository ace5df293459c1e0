/* Loads the compiler's "embedded-elf-" files on the processor that runs them, in freestanding C11.
 * The processor is little-endian, with addresses of 32 or 64 bits.
 *
 *   hy_elf elf;
 *   const char* problem = hy_elf_open(&elf, bytes, length, HY_ELF_RISCV);
 *   void* memory = ...;  // elf.size bytes, aligned to HY_ELF_ALIGNMENT
 *   problem = hy_elf_load(&elf, memory);
 *   // Make the memory executable, and flush the instruction cache.
 *   hy_library_query* query = (hy_library_query*)hy_elf_find(&elf, HY_LIBRARY_SYMBOL);
 *
 * A problem is a sentence that never changes, or NULL. No damaged file makes these functions touch
 * other memory, but the code that a file holds is trusted. */
#ifndef HALYARD_FIRMWARE_ELF_H
#define HALYARD_FIRMWARE_ELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ELF's numbers for the processors. */
enum { HY_ELF_X86_64 = 62, HY_ELF_AARCH64 = 183, HY_ELF_RISCV = 243 };
enum { HY_ELF_ALIGNMENT = 4096, HY_ELF_MAX_SIZE = 1 << 30 };

typedef struct hy_elf {
  const uint8_t* file; /* needed until hy_elf_load has returned */
  size_t length;
  uint32_t machine;
  size_t size; /* of the loaded image */
  uint8_t* image;
  size_t dynamic; /* where the table of dynamic entries is in the image */
} hy_elf;

typedef struct hy_elf_segment {
  size_t type, offset, address, file_size, size;
} hy_elf_segment;

enum { HY_ELF_WORD = sizeof(size_t), HY_ELF_LOAD = 1, HY_ELF_DYNAMIC = 2 };

static inline bool hy_elf_fits(size_t offset, size_t count, size_t length) {
  return offset <= length && count <= length - offset;
}

/* Reads a number of `width` bytes. One outside the bytes is 0, which ends every table. */
static inline size_t hy_elf_number(const uint8_t* bytes, size_t length, size_t offset,
                                   size_t width) {
  size_t number = 0;
  for (size_t i = hy_elf_fits(offset, width, length) ? width : 0; i > 0; --i) {
    number = number << 8 | bytes[offset + i - 1];
  }
  return number;
}

/* Reads a field of the header, which starts after `words` addresses and `bytes` other bytes. */
static inline size_t hy_elf_field(const hy_elf* elf, size_t words, size_t bytes, size_t width) {
  return hy_elf_number(elf->file, elf->length, words * HY_ELF_WORD + bytes, width);
}

static inline size_t hy_elf_segment_count(const hy_elf* elf) { return hy_elf_field(elf, 3, 32, 2); }

static inline hy_elf_segment hy_elf_segment_at(const hy_elf* elf, size_t index) {
  const size_t start = hy_elf_field(elf, 1, 24, HY_ELF_WORD) + index * hy_elf_field(elf, 3, 30, 2);
  const hy_elf_segment segment = {
      hy_elf_field(elf, 0, start, 4), hy_elf_field(elf, 1, start, HY_ELF_WORD),
      hy_elf_field(elf, 2, start, HY_ELF_WORD), hy_elf_field(elf, 4, start, HY_ELF_WORD),
      hy_elf_field(elf, 5, start, HY_ELF_WORD)};
  return segment;
}

/* Checks the file, which may have any alignment, and sets elf->size. */
static inline const char* hy_elf_open(hy_elf* elf, const void* file, size_t length,
                                      uint32_t machine) {
  const hy_elf opened = {(const uint8_t*)file, length, machine, 0, NULL, 0};
  *elf = opened;
  if (hy_elf_field(elf, 0, 0, 4) != 0x464C457F) {
    return "it is not an ELF file";
  }
  const size_t sections = hy_elf_field(elf, 3, 34, 2) * hy_elf_field(elf, 3, 36, 2);
  if (hy_elf_field(elf, 0, 4, 2) != (0x100 | HY_ELF_WORD / 4) ||
      hy_elf_field(elf, 0, 18, 2) != machine) {
    return "the ELF file was built for another processor";
  }
  if (!hy_elf_fits(hy_elf_field(elf, 2, 24, HY_ELF_WORD), sections, length)) {
    return "the ELF file is truncated";
  }
  for (size_t i = 0; i < hy_elf_segment_count(elf); ++i) {
    const hy_elf_segment segment = hy_elf_segment_at(elf, i);
    if (segment.type == HY_ELF_DYNAMIC) {
      elf->dynamic = segment.address;
    } else if (segment.type != HY_ELF_LOAD) {
      continue;
    }
    if (!hy_elf_fits(segment.offset, segment.file_size, length) ||
        segment.file_size > segment.size ||
        !hy_elf_fits(segment.address, segment.size, HY_ELF_MAX_SIZE)) {
      return "the ELF file has a segment outside itself, or an image of over 1 GiB";
    }
    if (elf->size < segment.address + segment.size) {
      elf->size = segment.address + segment.size;
    }
  }
  return elf->dynamic != 0 ? NULL : "the ELF file is not a shared object";
}

static inline size_t hy_elf_loaded(const hy_elf* elf, size_t offset, size_t width) {
  return hy_elf_number(elf->image, elf->size, offset, width);
}

/* Returns the value of the dynamic entry with this tag, or 0. */
static inline size_t hy_elf_tag(const hy_elf* elf, size_t tag) {
  for (size_t at = elf->dynamic; hy_elf_loaded(elf, at, HY_ELF_WORD) != 0;
       at += 2 * sizeof(size_t)) {
    if (hy_elf_loaded(elf, at, HY_ELF_WORD) == tag) {
      return hy_elf_loaded(elf, at + HY_ELF_WORD, HY_ELF_WORD);
    }
  }
  return 0;
}

/* Copies the image into the memory, and corrects the addresses that it holds. */
static inline const char* hy_elf_load(hy_elf* elf, void* memory) {
  enum {
    needed = 1,
    imports_size = 2,
    relocations = 7,
    relocations_size = 8,
    without_addends = 17
  };
  elf->image = (uint8_t*)memory;
  for (size_t i = 0; i < elf->size; ++i) {
    elf->image[i] = 0;
  }
  for (size_t i = 0; i < hy_elf_segment_count(elf); ++i) {
    const hy_elf_segment segment = hy_elf_segment_at(elf, i);
    for (size_t at = 0; segment.type == HY_ELF_LOAD && at < segment.file_size; ++at) {
      elf->image[segment.address + at] = elf->file[segment.offset + at];
    }
  }
  const size_t first = hy_elf_tag(elf, relocations);
  const size_t count = hy_elf_tag(elf, relocations_size) / (3 * sizeof(size_t));
  const size_t relative = elf->machine == HY_ELF_RISCV    ? 3
                          : elf->machine == HY_ELF_X86_64 ? 8
                                                          : 1027;
  const char* const not_embedded = "the ELF file is damaged, or needs a system's loader";
  if (hy_elf_tag(elf, needed) || hy_elf_tag(elf, imports_size) ||
      hy_elf_tag(elf, without_addends)) {
    return not_embedded;
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t at = first + i * 3 * sizeof(size_t);
    const size_t place = hy_elf_loaded(elf, at, HY_ELF_WORD);
    if (hy_elf_loaded(elf, at + HY_ELF_WORD, HY_ELF_WORD) != relative ||
        !hy_elf_fits(place, HY_ELF_WORD, elf->size)) {
      return not_embedded;
    }
    const size_t address =
        (uintptr_t)memory + hy_elf_loaded(elf, at + 2 * sizeof(size_t), HY_ELF_WORD);
    for (size_t byte = 0; byte < HY_ELF_WORD; ++byte) {
      elf->image[place + byte] = (uint8_t)(address >> 8 * byte);
    }
  }
  return NULL;
}

/* Returns the address of a symbol that the loaded image exports, or 0. */
static inline uintptr_t hy_elf_find(const hy_elf* elf, const char* name) {
  enum { hash = 4, strings = 5, symbols = 6 };
  const size_t stride = 8 + 2 * sizeof(size_t);
  const size_t count = hy_elf_loaded(elf, hy_elf_tag(elf, hash) + 4, 4);
  for (size_t i = 0; i < count && i < elf->size / stride; ++i) {
    const size_t symbol = hy_elf_tag(elf, symbols) + i * stride;
    const size_t text = hy_elf_tag(elf, strings) + hy_elf_loaded(elf, symbol, 4);
    const size_t value = hy_elf_loaded(elf, symbol + HY_ELF_WORD, HY_ELF_WORD);
    for (size_t at = 0; hy_elf_loaded(elf, text + at, 1) == (uint8_t)name[at]; ++at) {
      if (name[at] == '\0') {
        return value != 0 && value < elf->size ? (uintptr_t)elf->image + value : 0;
      }
    }
  }
  return 0;
}

#endif /* HALYARD_FIRMWARE_ELF_H */
