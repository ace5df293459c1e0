/* Operations that a device does itself, such as a matrix multiply, in C11.
 *
 * A driver lists what it takes in the "operations" extension, and the compile step sends those
 * parts of a model to it. An operation reaches the driver as an ordinary hy_dispatch. Its entry
 * stands for a hy_operation, which holds what is fixed when the program is compiled. Its constants
 * are a hy_operation_call, which holds the sizes. Its bindings are the operands that are present,
 * in the order of their roles, and its grid is 1 x 1 x 1.
 *
 * The core has checked that the operation matches an offer, that the sizes agree and are within the
 * offer's limits, and that every element lies inside its binding, aligned to its size. The result
 * is never empty, and overlaps neither itself nor another operand. Extents, and the coordinates
 * that a window reaches, are below 2^31.
 *
 * halyard/operations_reference.h implements each operation, and docs/operations.md defines the edge
 * cases. The rules of growth in halyard/driver.h apply. */
#ifndef HALYARD_OPERATIONS_H
#define HALYARD_OPERATIONS_H

#include "halyard/driver.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each operand has four axes, and a shorter one starts with extents of 1. Arithmetic is in f32 or
 * better, and sums may be taken in any order. An operation may have an ending:
 *
 *   result = activation(value + bias + residual) * gate
 *
 * The bias runs along the result's last axis. The residual and the gate have the result's extents.
 * An operand that is absent drops out of the formula. */
enum {
  /* input [p, q, m, k] and weight [p, q, k, n] give [p, q, m, n]:
   *   value = scale * sum over k of input * weight */
  HY_OPERATION_MATMUL = 1,
  /* input [n, h, w, c] and weight [kh, kw, c / groups, f] give [n, oh, ow, f]. Filter f reads the
   * channels of group f / (filters / groups), and the input is 0 outside its extents:
   *   value = sum over i, j and those channels of
   *           input[y * stride[0] + i * dilation[0] - padding[0], the same for x] * weight[i, j] */
  HY_OPERATION_CONVOLUTION = 2,
  /* input (queries) [n, h, l, d], weight (keys) [n, g, s, d], value [n, g, s, e] and an optional
   * mask [n, h, l, s] give [n, h, l, e]. Head i uses the keys and values of head i / (h / g):
   *   value = softmax over s of (scale * queries . keys + mask), times the values
   * A mask of HY_TYPE_BOOL adds 0 where it is 1, and minus infinity elsewhere. */
  HY_OPERATION_ATTENTION = 3,
  /* value = exp(input - max) / sum of exp(input - max), along the last axis. */
  HY_OPERATION_SOFTMAX = 4,
  /* Along the last axis, with an optional weight [1, 1, 1, n]:
   *   value = (input - mean) / sqrt(mean of (input - mean)^2 + scale) * weight */
  HY_OPERATION_NORMALIZATION = 5,
  /* input [n, h, w, c] gives [n, oh, ow, c]: the largest element of each window that lies inside
   * the input, or a NaN if the window has one. Windows are placed as for a convolution. */
  HY_OPERATION_MAX_POOL = 6
};

/* The role of an operand, which indexes each array of operands below. */
enum {
  HY_OPERAND_RESULT = 0,
  HY_OPERAND_INPUT = 1,
  HY_OPERAND_WEIGHT = 2,
  HY_OPERAND_VALUE = 3,
  HY_OPERAND_MASK = 4,
  HY_OPERAND_BIAS = 5,
  HY_OPERAND_RESIDUAL = 6,
  HY_OPERAND_GATE = 7,
  HY_OPERAND_COUNT = 8
};

/* The constants of the next four enums are bits, so that an offer can list several. */
enum { HY_TYPE_F32 = 1, HY_TYPE_F16 = 2, HY_TYPE_BF16 = 4, HY_TYPE_BOOL = 8 /* a byte, 0 or 1 */ };

/* What is promised about an operand's hy_view. The stride of an axis of one element is arbitrary.
 */
enum {
  HY_LAYOUT_DENSE = 1,   /* row-major from offset 0, with no gaps */
  HY_LAYOUT_ROWS = 2,    /* the last axis has stride 1 */
  HY_LAYOUT_COLUMNS = 4, /* the axis before the last has stride 1, as in a transposed matrix */
  HY_LAYOUT_STRIDED = 8, /* nothing */
  /* For constant weights, which the compile step repacks once. Take the weight as a matrix whose
   * columns are its last axis, and whose rows are the other axes. It is stored as
   *   [columns / panel_width][rows / panel_depth][panel_width][panel_depth]
   * with each division rounded up, and zeros as padding. A grouped convolution has one such matrix
   * for each group, one after another. The view's strides are unused. */
  HY_LAYOUT_PANELS = 16
};

enum {
  HY_ACTIVATION_NONE = 0,
  HY_ACTIVATION_CLAMP = 1,      /* to lowest and highest, as ReLU and ReLU6 do; a NaN stays */
  HY_ACTIVATION_GELU = 2,       /* x / 2 * (1 + erf(x / sqrt(2))) */
  HY_ACTIVATION_GELU_TANH = 4,  /* x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) */
  HY_ACTIVATION_SILU = 8,       /* x / (1 + exp(-x)) */
  HY_ACTIVATION_HARD_SWISH = 16 /* x * clamp(x / 6 + 1 / 2, 0, 1) */
};

/* The variants of an operation. */
enum {
  HY_VARIANT_BATCHED = 1,   /* matmul: p or q may exceed 1 */
  HY_VARIANT_GROUPED = 2,   /* convolution: groups exceeds 1; attention: g may be less than h */
  HY_VARIANT_DEPTHWISE = 4, /* convolution, in place of GROUPED: groups = c = f */
  HY_VARIANT_CAUSAL = 8,    /* attention: query i sees only the keys up to i + causal_offset */
  HY_VARIANT_ZERO_EMPTY_ROWS = 16, /* attention, softmax: all minus infinity gives 0, and not NaN */
  HY_VARIANT_UNCENTERED = 32,      /* normalization: the mean of the input is taken as 0 (RMS) */
  HY_VARIANT_SCALED = 64,          /* matmul: scale is not 1 */
  HY_VARIANT_TF32 = 128            /* the user lets factors of f32 be rounded to 10 bits */
};

/* One type and one layout in an operation, and sets of them in an offer. Zeros mean "absent". */
typedef struct hy_operand {
  uint32_t type;
  uint32_t layout;
} hy_operand;

/* A family of operations that the device takes. A device may have several offers of one kind, best
 * first. The compile step ignores kinds and bits that it does not know. */
typedef struct hy_offer {
  uint32_t size;
  uint32_t kind;
  hy_operand operands[HY_OPERAND_COUNT];
  uint32_t activations;
  uint32_t variants;
  uint32_t panel_width; /* these two are for HY_LAYOUT_PANELS */
  uint32_t panel_depth;
  uint32_t max_extent; /* of any axis, or 0 for no limit */
  uint32_t reserved;
} hy_offer;

/* The part of an operation that is the same in every dispatch. */
typedef struct hy_operation {
  uint32_t size;
  uint32_t kind;
  hy_operand operands[HY_OPERAND_COUNT];
  uint32_t activation;
  uint32_t variants;
  uint32_t panel_width;
  uint32_t panel_depth;
  float scale; /* for a normalization, its epsilon */
  float lowest;
  float highest;
  uint32_t groups;    /* this and the rest are for convolutions and pooling */
  uint32_t window[2]; /* kh and kw */
  uint32_t stride[2];
  uint32_t dilation[2];
  uint32_t padding[2]; /* before the first row and column; the result's extents imply the rest */
} hy_operation;

/* Where an operand's elements are in its binding. Element [a, b, c, d] is the one with the index
 * offset + a * strides[0] + ... + d * strides[3]. A stride of 0 repeats the elements of an input.
 */
typedef struct hy_view {
  uint32_t offset;
  uint32_t strides[4];
} hy_view;

/* The constants of a dispatch. The extents of the other operands follow from these. */
typedef struct hy_operation_call {
  uint32_t result[4]; /* the result's extents */
  uint32_t input[4];  /* the input's extents */
  uint32_t keys;      /* attention: s */
  uint32_t key_heads; /* attention: g */
  int32_t causal_offset;
  uint32_t reserved;
  hy_view views[HY_OPERAND_COUNT];
} hy_operation_call;

/* The executable format whose bytes describe operations. The core loads it, and adds it to the
 * formats of a device that has the extension. */
#define HY_OPERATIONS_FORMAT "halyard-operations-v1"

#define HY_EXTENSION_OPERATIONS "operations"
typedef struct hy_operations_extension {
  uint32_t size;
  uint32_t offer_count;
  const hy_offer* offers;
  /* Optional. Sets *entry to the hy_dispatch.entry of this operation, which differs from every
   * other entry in use. The entry and *operation stay valid until `release`. Without this function,
   * hy_dispatch.entry points to the hy_operation itself. */
  hy_status (*prepare)(hy_device* device, const hy_operation* operation, void** entry);
  void (*release)(hy_device* device, void* entry); /* optional */
} hy_operations_extension;

/* Returns the sizes of a dispatch of an operation. */
static inline const hy_operation_call* hy_call_of(const hy_dispatch* dispatch) {
  return (const hy_operation_call*)dispatch->constants;
}

/* Returns the index among a dispatch's bindings of an operand that is present. */
static inline uint32_t hy_binding_of(const hy_operation* operation, uint32_t role) {
  uint32_t index = 0;
  for (uint32_t earlier = 0; earlier < role; ++earlier) {
    index += operation->operands[earlier].type != 0;
  }
  return index;
}

/* Returns the bytes in an element of one HY_TYPE_. */
static inline uint32_t hy_size_of_type(uint32_t type) {
  if (type == HY_TYPE_F32) {
    return 4;
  }
  return type == HY_TYPE_BOOL ? 1 : 2;
}

typedef struct hy_extents {
  uint32_t of[4];
} hy_extents;

/* Returns the extents of an operand that is present. */
static inline hy_extents hy_extents_of(const hy_operation* operation, const hy_operation_call* call,
                                       uint32_t role) {
  const uint32_t* const in = call->input;
  const uint32_t* const out = call->result;
  const hy_extents input = {{in[0], in[1], in[2], in[3]}};
  const hy_extents result = {{out[0], out[1], out[2], out[3]}};
  const hy_extents row = {{1, 1, 1, out[3]}};
  if (role == HY_OPERAND_WEIGHT && operation->kind == HY_OPERATION_MATMUL) {
    const hy_extents matrices = {{in[0], in[1], in[3], out[3]}};
    return matrices;
  }
  if (role == HY_OPERAND_WEIGHT && operation->kind == HY_OPERATION_CONVOLUTION) {
    const hy_extents filters = {
        {operation->window[0], operation->window[1], in[3] / operation->groups, out[3]}};
    return filters;
  }
  if (operation->kind == HY_OPERATION_ATTENTION &&
      (role == HY_OPERAND_WEIGHT || role == HY_OPERAND_VALUE)) {
    const hy_extents keys = {
        {in[0], call->key_heads, call->keys, role == HY_OPERAND_VALUE ? out[3] : in[3]}};
    return keys;
  }
  if (role == HY_OPERAND_MASK) {
    const hy_extents scores = {{in[0], in[1], in[2], call->keys}};
    return scores;
  }
  if (role == HY_OPERAND_WEIGHT || role == HY_OPERAND_BIAS) {
    return row;
  }
  return role == HY_OPERAND_INPUT ? input : result;
}

#ifdef __cplusplus
}
#endif

#endif /* HALYARD_OPERATIONS_H */
