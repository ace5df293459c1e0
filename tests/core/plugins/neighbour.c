/* A library that another finds only through $ORIGIN. */
#include <stdint.h>

uint32_t neighbour_value(void) { return 77; }
