/* A plugin that crashes as it is entered, or hangs if the variable MOOD says so. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "halyard/driver.h"

const hy_driver* halyard_driver_entry(const hy_host* host, const char* name) {
  (void)host, (void)name;
  const char* mood = getenv("MOOD");
  while (mood && strcmp(mood, "hang") == 0) {
    pause();
  }
  raise(SIGKILL);
  return NULL;
}
