/* The chip's one engine. */
#ifndef MATRIX_CHIP_MULTIPLY_H
#define MATRIX_CHIP_MULTIPLY_H

#include <halyard/operations.h>

/* Runs a matmul of f32 that the chip offers. `bindings` is in the dispatch's order. */
void multiply(const hy_operation* operation, const hy_operation_call* call, float* const* bindings);

#endif
