/* The reference implementation of each operation in halyard/operations.h, in C11.
 *
 * It takes every type, layout, ending and variant, computes in double, and is written to be read
 * and not to be fast. The conformance suite compares a device with it. A driver may call it too,
 * while its own code is unfinished. Link the math library. */
#ifndef HALYARD_OPERATIONS_REFERENCE_H
#define HALYARD_OPERATIONS_REFERENCE_H

#include "halyard/operations.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Elements ------------------------------------------------------------------------------ */

static inline double hy_reference_from_f16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = fraction == 0 ? __builtin_inf() : __builtin_nan("");
  if (exponent < 31) {
    size = exponent == 0 ? __builtin_ldexp(fraction, -24)
                         : __builtin_ldexp(1024 + fraction, exponent - 25);
  }
  return bits >> 15 ? -size : size;
}

/* Rounds to the nearest value of a 16-bit float with that many bits of fraction, ties to even. */
static inline uint16_t hy_reference_to_16_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const double size = __builtin_fabs(value);
  int bits = __builtin_isnan(value) ? 0x7fff : infinity;
  if (size < __builtin_ldexp(1, bias + 1)) {
    const int exponent = size < __builtin_ldexp(1, 1 - bias) ? 1 - bias : __builtin_ilogb(size);
    /* The leading bit, and any carry from rounding, add to the exponent. */
    bits = ((exponent + bias - 1) << fraction_bits) +
           (int)__builtin_rint(__builtin_ldexp(size, fraction_bits - exponent));
  }
  return (uint16_t)(__builtin_signbit(value) ? bits | 0x8000 : bits);
}

/* Returns element `index` of an array of one HY_TYPE_. */
static inline double hy_reference_load(uint32_t type, const void* data, uint64_t index) {
  const uint8_t* const bytes = (const uint8_t*)data + index * hy_size_of_type(type);
  if (type == HY_TYPE_BOOL) {
    return *bytes;
  }
  float single = 0;
  if (type == HY_TYPE_F32) {
    __builtin_memcpy(&single, bytes, sizeof(single));
    return single;
  }
  uint16_t half = 0;
  __builtin_memcpy(&half, bytes, sizeof(half));
  if (type == HY_TYPE_F16) {
    return hy_reference_from_f16(half);
  }
  const uint32_t widened = (uint32_t)half << 16;
  __builtin_memcpy(&single, &widened, sizeof(single));
  return single;
}

static inline void hy_reference_store(uint32_t type, void* data, uint64_t index, double value) {
  uint8_t* const bytes = (uint8_t*)data + index * hy_size_of_type(type);
  if (type == HY_TYPE_BOOL) {
    *bytes = value != 0;
  } else if (type == HY_TYPE_F32) {
    const float single = (float)value;
    __builtin_memcpy(bytes, &single, sizeof(single));
  } else {
    const uint16_t half = hy_reference_to_16_bits(value, type == HY_TYPE_F16 ? 10 : 7);
    __builtin_memcpy(bytes, &half, sizeof(half));
  }
}

/* Returns the index in its binding of element [a, b, c, d] of an operand, in any layout. */
static inline uint64_t hy_reference_index(const hy_operation* operation,
                                          const hy_operation_call* call, uint32_t role, uint64_t a,
                                          uint64_t b, uint64_t c, uint64_t d) {
  const hy_view* const view = &call->views[role];
  if (operation->operands[role].layout != HY_LAYOUT_PANELS) {
    return view->offset + a * view->strides[0] + b * view->strides[1] + c * view->strides[2] +
           d * view->strides[3];
  }
  const hy_extents extents = hy_extents_of(operation, call, role);
  const uint64_t width = operation->panel_width;
  const uint64_t depth = operation->panel_depth;
  const uint64_t groups = operation->kind == HY_OPERATION_CONVOLUTION ? operation->groups : 1;
  const uint64_t rows = (uint64_t)extents.of[0] * extents.of[1] * extents.of[2];
  const uint64_t columns = extents.of[3] / groups;
  const uint64_t row = (a * extents.of[1] + b) * extents.of[2] + c;
  const uint64_t column = d % columns;
  const uint64_t panel = d / columns * ((columns + width - 1) / width) + column / width;
  const uint64_t tile = panel * ((rows + depth - 1) / depth) + row / depth;
  return view->offset + (tile * width + column % width) * depth + row % depth;
}

/* ---- One row of a result ------------------------------------------------------------------- */

/* The elements [a, b, c, 0] to [a, b, c, last] of the result of one dispatch. */
typedef struct hy_reference_row {
  const hy_operation* operation;
  const hy_operation_call* call;
  void* operands[HY_OPERAND_COUNT]; /* by role */
  uint64_t a, b, c;
} hy_reference_row;

static inline double hy_reference_element(const hy_reference_row* row, uint32_t role, uint64_t a,
                                          uint64_t b, uint64_t c, uint64_t d) {
  return hy_reference_load(row->operation->operands[role].type, row->operands[role],
                           hy_reference_index(row->operation, row->call, role, a, b, c, d));
}

/* Returns element d of the same row of another operand. */
static inline double hy_reference_beside(const hy_reference_row* row, uint32_t role, uint64_t d) {
  return hy_reference_element(row, role, row->a, row->b, row->c, d);
}

static inline bool hy_reference_has(const hy_reference_row* row, uint32_t role) {
  return row->operation->operands[role].type != 0;
}

static inline double hy_reference_clamp(double x, double lowest, double highest) {
  const double raised = x < lowest ? lowest : x;
  return raised > highest ? highest : raised;
}

static inline double hy_reference_activate(const hy_operation* operation, double x) {
  const double root_of_two_over_pi = 0.79788456080286535588;
  switch (operation->activation) {
    case HY_ACTIVATION_CLAMP:
      return hy_reference_clamp(x, operation->lowest, operation->highest);
    case HY_ACTIVATION_GELU:
      return x / 2 * (1 + __builtin_erf(x / __builtin_sqrt(2)));
    case HY_ACTIVATION_GELU_TANH:
      return x / 2 * (1 + __builtin_tanh(root_of_two_over_pi * (x + 0.044715 * x * x * x)));
    case HY_ACTIVATION_SILU:
      return x / (1 + __builtin_exp(-x));
    case HY_ACTIVATION_HARD_SWISH:
      return x * hy_reference_clamp(x / 6 + 0.5, 0, 1);
    default:
      return x;
  }
}

/* Applies the ending to a value, and stores that as element d of the row. */
static inline void hy_reference_finish(const hy_reference_row* row, uint64_t d, double value) {
  if (hy_reference_has(row, HY_OPERAND_BIAS)) {
    value += hy_reference_element(row, HY_OPERAND_BIAS, 0, 0, 0, d);
  }
  if (hy_reference_has(row, HY_OPERAND_RESIDUAL)) {
    value += hy_reference_beside(row, HY_OPERAND_RESIDUAL, d);
  }
  value = hy_reference_activate(row->operation, value);
  if (hy_reference_has(row, HY_OPERAND_GATE)) {
    value *= hy_reference_beside(row, HY_OPERAND_GATE, d);
  }
  hy_reference_store(
      row->operation->operands[HY_OPERAND_RESULT].type, row->operands[HY_OPERAND_RESULT],
      hy_reference_index(row->operation, row->call, HY_OPERAND_RESULT, row->a, row->b, row->c, d),
      value);
}

/* ---- The operations ------------------------------------------------------------------------ */

static inline void hy_reference_matmul(const hy_reference_row* row) {
  for (uint64_t n = 0; n < row->call->result[3]; ++n) {
    double sum = 0;
    for (uint64_t k = 0; k < row->call->input[3]; ++k) {
      sum += hy_reference_beside(row, HY_OPERAND_INPUT, k) *
             hy_reference_element(row, HY_OPERAND_WEIGHT, row->a, row->b, k, n);
    }
    hy_reference_finish(row, n, sum * row->operation->scale);
  }
}

/* Sets *y and *x to where place [i, j] of the row's window is. Returns false if that is padding. */
static inline bool hy_reference_window(const hy_reference_row* row, uint64_t i, uint64_t j,
                                       uint64_t* y, uint64_t* x) {
  const hy_operation* const operation = row->operation;
  /* A place before the first wraps round, and so is past the last. */
  *y = row->b * operation->stride[0] + i * operation->dilation[0] - operation->padding[0];
  *x = row->c * operation->stride[1] + j * operation->dilation[1] - operation->padding[1];
  return *y < row->call->input[1] && *x < row->call->input[2];
}

static inline void hy_reference_convolution(const hy_reference_row* row) {
  const hy_operation* const operation = row->operation;
  const uint64_t channels = row->call->input[3] / operation->groups;
  const uint64_t filters = row->call->result[3] / operation->groups;
  for (uint64_t f = 0; f < row->call->result[3]; ++f) {
    double sum = 0;
    for (uint64_t i = 0; i < operation->window[0]; ++i) {
      for (uint64_t j = 0, y = 0, x = 0; j < operation->window[1]; ++j) {
        const bool is_inside = hy_reference_window(row, i, j, &y, &x);
        for (uint64_t c = 0; is_inside && c < channels; ++c) {
          sum += hy_reference_element(row, HY_OPERAND_INPUT, row->a, y, x,
                                      f / filters * channels + c) *
                 hy_reference_element(row, HY_OPERAND_WEIGHT, i, j, c, f);
        }
      }
    }
    hy_reference_finish(row, f, sum);
  }
}

/* The larger of the two, or a NaN if either is one. */
static inline double hy_reference_max(double x, double y) {
  return __builtin_isnan(x) || x > y ? x : y;
}

static inline void hy_reference_max_pool(const hy_reference_row* row) {
  for (uint64_t c = 0; c < row->call->result[3]; ++c) {
    double largest = -__builtin_inf();
    for (uint64_t i = 0; i < row->operation->window[0]; ++i) {
      for (uint64_t j = 0, y = 0, x = 0; j < row->operation->window[1]; ++j) {
        if (hy_reference_window(row, i, j, &y, &x)) {
          largest = hy_reference_max(largest,
                                     hy_reference_element(row, HY_OPERAND_INPUT, row->a, y, x, c));
        }
      }
    }
    hy_reference_finish(row, c, largest);
  }
}

static inline uint64_t hy_reference_key_head(const hy_reference_row* row) {
  return row->b / (row->call->input[1] / row->call->key_heads);
}

/* Returns what goes into the softmax at place s, for an attention or a softmax. */
static inline double hy_reference_score(const hy_reference_row* row, uint64_t s) {
  const hy_operation* const operation = row->operation;
  if (operation->kind == HY_OPERATION_SOFTMAX) {
    return hy_reference_beside(row, HY_OPERAND_INPUT, s);
  }
  double mask = 0;
  if (hy_reference_has(row, HY_OPERAND_MASK)) {
    mask = hy_reference_beside(row, HY_OPERAND_MASK, s);
    if (operation->operands[HY_OPERAND_MASK].type == HY_TYPE_BOOL) {
      mask = mask != 0 ? 0 : -__builtin_inf();
    }
  }
  if ((operation->variants & HY_VARIANT_CAUSAL) &&
      (int64_t)s > (int64_t)row->c + row->call->causal_offset) {
    return -__builtin_inf();
  }
  double sum = 0;
  for (uint64_t d = 0; d < row->call->input[3]; ++d) {
    sum += hy_reference_beside(row, HY_OPERAND_INPUT, d) *
           hy_reference_element(row, HY_OPERAND_WEIGHT, row->a, hy_reference_key_head(row), s, d);
  }
  /* Frameworks add in f32, where a mask of the lowest float leaves nothing of the product. */
  return (float)(sum * operation->scale + mask);
}

/* Sets *shift and *total so that the softmax at place s is exp(score - *shift) / *total. */
static inline void hy_reference_softmax_terms(const hy_reference_row* row, uint64_t count,
                                              double* shift, double* total) {
  *shift = -__builtin_inf();
  for (uint64_t s = 0; s < count; ++s) {
    *shift = hy_reference_max(*shift, hy_reference_score(row, s));
  }
  if (*shift == -__builtin_inf() && (row->operation->variants & HY_VARIANT_ZERO_EMPTY_ROWS)) {
    *shift = 0;
    *total = 1;
    return;
  }
  *total = 0;
  for (uint64_t s = 0; s < count; ++s) {
    *total += __builtin_exp(hy_reference_score(row, s) - *shift);
  }
}

static inline void hy_reference_softmax(const hy_reference_row* row) {
  double shift = 0, total = 0;
  hy_reference_softmax_terms(row, row->call->result[3], &shift, &total);
  for (uint64_t s = 0; s < row->call->result[3]; ++s) {
    hy_reference_finish(row, s, __builtin_exp(hy_reference_score(row, s) - shift) / total);
  }
}

static inline void hy_reference_attention(const hy_reference_row* row) {
  double shift = 0, total = 0;
  hy_reference_softmax_terms(row, row->call->keys, &shift, &total);
  /* The row goes in parts, so that the sums need no allocation. */
  for (uint64_t first = 0, count = 0; first < row->call->result[3]; first += count) {
    double sums[128] = {0};
    count = row->call->result[3] - first < 128 ? row->call->result[3] - first : 128;
    for (uint64_t s = 0; s < row->call->keys; ++s) {
      const double share = __builtin_exp(hy_reference_score(row, s) - shift) / total;
      for (uint64_t e = 0; e < count; ++e) {
        sums[e] += share * hy_reference_element(row, HY_OPERAND_VALUE, row->a,
                                                hy_reference_key_head(row), s, first + e);
      }
    }
    for (uint64_t e = 0; e < count; ++e) {
      hy_reference_finish(row, first + e, sums[e]);
    }
  }
}

static inline void hy_reference_normalization(const hy_reference_row* row) {
  const uint32_t count = row->call->result[3];
  double mean = 0, variance = 0;
  for (uint32_t d = 0; d < count && !(row->operation->variants & HY_VARIANT_UNCENTERED); ++d) {
    mean += hy_reference_beside(row, HY_OPERAND_INPUT, d) / count;
  }
  for (uint32_t d = 0; d < count; ++d) {
    const double deviation = hy_reference_beside(row, HY_OPERAND_INPUT, d) - mean;
    variance += deviation * deviation / count;
  }
  for (uint32_t d = 0; d < count; ++d) {
    double value = (hy_reference_beside(row, HY_OPERAND_INPUT, d) - mean) /
                   __builtin_sqrt(variance + row->operation->scale);
    if (hy_reference_has(row, HY_OPERAND_WEIGHT)) {
      value *= hy_reference_element(row, HY_OPERAND_WEIGHT, 0, 0, 0, d);
    }
    hy_reference_finish(row, d, value);
  }
}

/* Runs one dispatch, which must be as valid as the core makes it. `bindings` has the host address
 * of each binding, in the dispatch's order. */
static inline void hy_reference_run(const hy_operation* operation, const hy_operation_call* call,
                                    void* const* bindings) {
  void (*const by_kind[])(const hy_reference_row*) = {NULL,
                                                      hy_reference_matmul,
                                                      hy_reference_convolution,
                                                      hy_reference_attention,
                                                      hy_reference_softmax,
                                                      hy_reference_normalization,
                                                      hy_reference_max_pool};
  hy_reference_row row = {operation, call, {NULL}, 0, 0, 0};
  for (uint32_t role = 0; role < HY_OPERAND_COUNT; ++role) {
    if (hy_reference_has(&row, role)) {
      row.operands[role] = bindings[hy_binding_of(operation, role)];
    }
  }
  for (row.a = 0; row.a < call->result[0]; ++row.a) {
    for (row.b = 0; row.b < call->result[1]; ++row.b) {
      for (row.c = 0; row.c < call->result[2]; ++row.c) {
        by_kind[operation->kind](&row);
      }
    }
  }
}

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_OPERATIONS_REFERENCE_H */
