#include "multiply.h"

enum { TILE_ROWS = 4, TILE_COLUMNS = 64 };

typedef struct matrices {
  const hy_operation* operation;
  const hy_operation_call* call;
  float* result;
  const float* input;
  const float* weight; /* its first row, in the first panel if it has panels */
  const float* bias;   /* or NULL */
} matrices;

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* Computes a few rows of a few columns, all of which lie in one panel. */
static void multiply_tile(const matrices* m, uint64_t row, uint64_t column, uint64_t columns,
                          const float* weight, uint64_t weight_stride) {
  const hy_view* const views = m->call->views;
  const uint64_t rows = smaller(TILE_ROWS, m->call->result[2] - row);
  float sums[TILE_ROWS][TILE_COLUMNS] = {{0}};
  for (uint64_t k = 0; k < m->call->input[3]; ++k) {
    for (uint64_t i = 0; i < rows; ++i) {
      const float factor = m->input[(row + i) * views[HY_OPERAND_INPUT].strides[2] + k];
      for (uint64_t j = 0; j < columns; ++j) {
        sums[i][j] += factor * weight[k * weight_stride + j];
      }
    }
  }
  for (uint64_t i = 0; i < rows; ++i) {
    for (uint64_t j = 0; j < columns; ++j) {
      m->result[(row + i) * views[HY_OPERAND_RESULT].strides[2] + column + j] =
          sums[i][j] + (m->bias ? m->bias[column + j] : 0);
    }
  }
}

static void multiply_matrices(const matrices* m) {
  const hy_operation_call* const call = m->call;
  const bool in_panels = m->operation->operands[HY_OPERAND_WEIGHT].layout == HY_LAYOUT_PANELS;
  const uint64_t width = in_panels ? m->operation->panel_width : TILE_COLUMNS;
  const uint64_t weight_rows = (uint64_t)call->input[0] * call->input[1] * call->input[3];
  for (uint64_t column = 0; column < call->result[3]; column += width) {
    for (uint64_t row = 0; row < call->result[2]; row += TILE_ROWS) {
      multiply_tile(m, row, column, smaller(width, call->result[3] - column),
                    m->weight + (in_panels ? column * weight_rows : column),
                    in_panels ? width : call->views[HY_OPERAND_WEIGHT].strides[2]);
    }
  }
}

void multiply(const hy_operation* operation, const hy_operation_call* call,
              float* const* bindings) {
  for (uint64_t batch = 0; batch < (uint64_t)call->result[0] * call->result[1]; ++batch) {
    float* starts[HY_OPERAND_WEIGHT + 1];
    for (uint32_t role = 0; role <= HY_OPERAND_WEIGHT; ++role) {
      const hy_view* const view = &call->views[role];
      starts[role] = bindings[role] + view->offset +
                     (operation->operands[role].layout == HY_LAYOUT_PANELS
                          ? batch * call->input[3] * operation->panel_width
                          : batch / call->result[1] * view->strides[0] +
                                batch % call->result[1] * view->strides[1]);
    }
    const float* const bias = operation->operands[HY_OPERAND_BIAS].type == 0
                                  ? NULL
                                  : bindings[hy_binding_of(operation, HY_OPERAND_BIAS)] +
                                        call->views[HY_OPERAND_BIAS].offset;
    multiply_matrices(&(matrices){operation, call, starts[HY_OPERAND_RESULT],
                                  starts[HY_OPERAND_INPUT], starts[HY_OPERAND_WEIGHT], bias});
  }
}
