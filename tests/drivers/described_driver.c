/* A driver whose options say what it claims to be, for the tests of targets and offers. Its devices
 * open, and do nothing else. */
#include <halyard/operations.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SETTINGS = 32 };

static const hy_host* host;

struct hy_device {
  hy_device_info info;
  const char* formats[2];
  char text[2048]; /* which the settings point into */
  hy_property settings[MOST_SETTINGS + 1];
  hy_target_extension target;
  hy_offer offer;
  hy_operations_extension operations;
};

static const hy_queue_info queue = {sizeof(queue), HY_QUEUE_DISPATCH};
static const hy_heap_info mappable_heap = {sizeof(hy_heap_info), HY_HEAP_MAPPABLE, 1 << 20,
                                           1 << 20};
static const hy_heap_info dma_heap = {sizeof(hy_heap_info), HY_HEAP_DMA, 1 << 20, 1 << 20};
static const hy_device_info description = {.size = sizeof(description),
                                           .name = "a described device",
                                           .queues = &queue,
                                           .queue_count = 1,
                                           .heaps = &mappable_heap,
                                           .heap_count = 1,
                                           .max_bindings = 4,
                                           .max_constants = 64,
                                           .binding_alignment = 1};

static hy_status enumerate(void (*found)(void*, const hy_device_info*), void* context) {
  found(context, &description);
  return HY_OK;
}

/* The form is NAME:VALUE;NAME:VALUE, in which a value has ~ for each space. */
static void read_settings(hy_device* device, const char* text) {
  strncpy(device->text, text, sizeof(device->text) - 1);
  for (char* tilde = strchr(device->text, '~'); tilde; tilde = strchr(tilde, '~')) {
    *tilde = ' ';
  }
  hy_property* next = device->settings;
  for (char* name = device->text; name && next < device->settings + MOST_SETTINGS; ++next) {
    char* end = strchr(name, ';');
    char* colon = strchr(name, ':');
    if (!colon) {
      return;
    }
    *colon = '\0';
    *next = (hy_property){name, colon + 1};
    name = end ? end + 1 : NULL;
    if (end) {
      *end = '\0';
    }
  }
}

/* The form is the words of a hy_offer after `size`, with commas between them. */
static void read_offer(hy_device* device, const char* text) {
  uint32_t words[sizeof(hy_offer) / sizeof(uint32_t)] = {sizeof(hy_offer)};
  for (size_t i = 1; *text && i < sizeof(words) / sizeof(words[0]); ++i) {
    char* end = NULL;
    words[i] = (uint32_t)strtoul(text, &end, 10);
    text = *end ? end + 1 : end;
  }
  memcpy(&device->offer, words, sizeof(words));
  device->operations = (hy_operations_extension){sizeof(device->operations), 1, &device->offer};
}

static hy_status open_device(hy_core* core, uint32_t index, hy_device** opened,
                             const hy_device_info** info) {
  (void)index;
  hy_device* device = calloc(1, sizeof(*device));
  if (!device) {
    return host->error(HY_OUT_OF_MEMORY, "the host is out of memory");
  }
  device->info = description;
  device->formats[0] = host->option_text(core, "format");
  device->info.formats = device->formats;
  if (host->option_text(core, "dma_heap")) {
    device->info.heaps = &dma_heap;
  }
  const char* settings = host->option_text(core, "settings");
  read_settings(device, settings ? settings : "");
  const char* backend = host->option_text(core, "backend");
  if (backend) {
    device->target = (hy_target_extension){sizeof(device->target), 0, backend, device->settings};
  } else {
    device->info.properties = device->settings; /* as a driver for Halyard 0.1 would */
  }
  const char* offer = host->option_text(core, "offer");
  if (offer) {
    read_offer(device, offer);
  }
  *opened = device;
  *info = &device->info;
  return HY_OK;
}

static void close_device(hy_device* device) { free(device); }

static hy_status refuse(void) { return host->error(HY_UNSUPPORTED, "the device only opens"); }

static hy_status allocate(hy_device* device, uint32_t heap, uint64_t length, hy_memory* memory) {
  (void)device, (void)heap, (void)length, (void)memory;
  return refuse();
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  (void)device, (void)memory, (void)length;
}

static hy_status load_executable(hy_device* device, const hy_executable_source* source,
                                 hy_executable* executable) {
  (void)device, (void)source, (void)executable;
  return refuse();
}

static void free_executable(hy_device* device, void* handle) { (void)device, (void)handle; }

static hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  (void)device, (void)submission, (void)busy;
  return refuse();
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  (void)version;
  if (strcmp(name, HY_EXTENSION_TARGET) == 0 && device->target.size != 0) {
    return &device->target;
  }
  const bool has_offer = device->operations.size != 0;
  return has_offer && strcmp(name, HY_EXTENSION_OPERATIONS) == 0 ? &device->operations : NULL;
}

static const hy_device_vtable device_vtable = {
    .size = sizeof(hy_device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .load_executable = load_executable,
    .free_executable = free_executable,
    .submit = submit,
    .find_extension = find_extension,
};

static const hy_driver driver = {
    .size = sizeof(hy_driver),
    .abi_version = HY_ABI_VERSION,
    .summary = "a test double that only describes itself",
    .options = (const char* const[]){"backend", "settings", "format", "offer", "dma_heap", NULL},
    .device = &device_vtable,
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): `host` is taken. */
const hy_driver* halyard_driver_entry(const hy_host* services, const char* name) {
  (void)name;
  host = services;
  return &driver;
}
