/* local-task, with the fault that the variable MOOD names. Most come when an executable is loaded,
 * so the tests choose which cases meet them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "halyard/driver.h"

static const hy_host* services;
static const hy_device_vtable* real;
static const char* const own_formats[] = {"moody-code", NULL};
static const char hostile[] =
    "<b a=\"1\">&amp; ]]> \x01\x1b[2J \xff\xef\xbf\xbf \xc3\xa9\nnext line";
static volatile int contested;
static void* volatile leaked;

static bool mood_is(const char* name) {
  const char* mood = getenv("MOOD");
  return mood && strcmp(mood, name) == 0;
}

/* Starts a child, and writes both process ids to the file "hung". */
static void hang(void) {
  const pid_t child = fork();
  if (child != 0) {
    dprintf(open("hung", O_WRONLY | O_CREAT, 0600), "%d %d\n", getpid(), child);
  }
  for (;;) {
    pause();
  }
}

static void* contest(void* unused) {
  contested = contested + 1;
  return unused;
}

static void race(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, contest, NULL);
  usleep(10000);
  contest(NULL);
  pthread_join(thread, NULL);
}

static void complain_and_exit(void) {
  fputs("last words\n", stderr);
  _exit(9);
}

static hy_status load_executable(hy_device* device, const hy_executable_source* source,
                                 hy_executable* executable) {
  if (mood_is("crash") || mood_is("wedge")) {
    printf("about to crash\n");
    close(open("crashed", O_WRONLY | O_CREAT, 0600));
    raise(SIGKILL);
  } else if (mood_is("abort")) {
    abort();
  } else if (mood_is("exit")) {
    _exit(0);
  } else if (mood_is("hang")) {
    hang();
  } else if (mood_is("flood")) {
    for (;;) {
      puts("on and on and on and on and on and on and on and on and on and on and on and on");
    }
  } else if (mood_is("hostile") || mood_is("hostile_name")) {
    fwrite(hostile, 1, sizeof(hostile), stderr);
    return services->error(HY_INTERNAL, "%s", hostile);
  } else if (mood_is("log")) {
    services->log(HY_LOG_ERROR, "moody", "broke the rule complete-once: on purpose");
  } else if (mood_is("bad_exit")) {
    atexit(complain_and_exit);
  } else if (mood_is("leak")) {
    for (int i = 0; i < 10; ++i) {
      leaked = malloc(1234);
    }
  } else if (mood_is("race")) {
    race();
  }
  hy_executable_source known = *source;
  known.format = "halyard-cpu";
  return real->load_executable(device, &known, executable);
}

static hy_status open_device(hy_core* core, uint32_t index, hy_device** device,
                             const hy_device_info** info) {
  if (mood_is("wedge") && access("crashed", F_OK) == 0) {
    return services->error(HY_UNAVAILABLE, "the card is wedged");
  }
  static _Atomic int opened;
  while (mood_is("one_at_a_time") && ++opened > 1) {
    pause();
  }
  hy_status status = real->open(core, index, device, info);
  if (status == HY_OK && mood_is("own_format")) {
    /* The first instance stays open for as long as the process tests any. */
    static hy_device_info renamed;
    if (renamed.size == 0) {
      renamed = **info;
      renamed.formats = own_formats;
    }
    *info = &renamed;
  } else if (status == HY_OK && mood_is("hostile_name")) {
    static hy_device_info renamed;
    renamed = **info;
    renamed.name = renamed.driver_version = hostile;
    *info = &renamed;
  }
  return status;
}

static void free_memory(hy_device* device, hy_memory memory, uint64_t length) {
  if (!mood_is("hoard")) {
    real->free(device, memory, length);
  }
}

static hy_status submit(hy_device* device, const hy_submission* submission, bool* busy) {
  for (uint32_t i = 0; mood_is("bad_fill") && i < submission->command_count; ++i) {
    hy_command* command = (hy_command*)&submission->commands[i];
    if (command->kind == HY_COMMAND_FILL) {
      command->as.fill.pattern[1] ^= 0x10;
    }
  }
  return real->submit(device, submission, busy);
}

static hy_status import_badly(hy_device* device, void* address, uint64_t length, void** handle) {
  (void)device;
  *handle = address;
  services->log(HY_LOG_ERROR, "moody", "spoiled %llu bytes", (unsigned long long)length);
  return HY_OK;
}

static const void* find_extension(hy_device* device, const char* name, uint32_t version) {
  static hy_host_import_extension spoiled;
  const void* found = real->find_extension(device, name, version);
  if (mood_is("own_format") && strcmp(name, HY_EXTENSION_TARGET) == 0) {
    return NULL;
  }
  if (!mood_is("bad_import") || strcmp(name, HY_EXTENSION_HOST_IMPORT) != 0) {
    return found;
  }
  spoiled = *(const hy_host_import_extension*)found;
  spoiled.import_memory = import_badly;
  return &spoiled;
}

const hy_driver* halyard_driver_entry(const hy_host* host, const char* name) {
  static hy_device_vtable vtable;
  static hy_driver driver;
  const hy_driver* (*entry)(const hy_host*, const char*) = NULL;
  *(void**)&entry = dlsym(dlopen(LOCAL_TASK, RTLD_NOW), "halyard_driver_entry");
  services = host;
  driver = *entry(host, name);
  real = driver.device;
  vtable = *real;
  vtable.open = open_device;
  vtable.load_executable = load_executable;
  vtable.free = free_memory;
  vtable.submit = submit;
  vtable.find_extension = find_extension;
  driver.device = &vtable;
  driver.semaphore = NULL;
  return &driver;
}
