/* halyard_capi_tests SUBJECT runs the tests of one file. */
#include <stdio.h>

#include "check.h"

static const struct {
  const char* name;
  void (*run)(void);
} subjects[] = {
    {"buffers", test_buffers},       {"commands", test_commands}, {"devices", test_devices},
    {"errors", test_errors},         {"fences", test_fences},     {"functions", test_functions},
    {"parameters", test_parameters}, {"programs", test_programs},
};

int main(int argc, char** argv) {
  for (size_t i = 0; argc == 2 && i < sizeof(subjects) / sizeof(subjects[0]); ++i) {
    if (same_text(argv[1], subjects[i].name)) {
      subjects[i].run();
      return 0;
    }
  }
  fprintf(stderr, "usage: halyard_capi_tests SUBJECT\n");
  return 2;
}
