/* A native module with state, an option, a type, and a function that is asynchronous.
 *
 *   cc -shared -fPIC sample_module.c -o sample_module.so
 *
 * uses_module.mlir imports it. */
#include <halyard/module.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const hy_module_host* host;

static hy_status out_of_memory(void) {
  return host->error(HY_OUT_OF_MEMORY, "the sample module ran out of memory");
}

static hy_status check_floats(hy_object* tensor) {
  return host->layout(tensor).element == HY_ELEMENT_F32
             ? HY_OK
             : host->error(HY_INVALID_ARGUMENT, "the tensor's elements must be f32");
}

/* ---- Each program counts tickets of its own, from the option `first` ------------------------ */

static hy_status create(const hy_options* options, void** state) {
  uint64_t first = 1;
  hy_status status = host->option_number(options, "first", INT32_MAX, &first);
  if (status) {
    return status;
  }
  int64_t* next = malloc(sizeof(*next));
  if (!next) {
    return out_of_memory();
  }
  *next = (int64_t)first;
  *state = next;
  return HY_OK;
}

static hy_status take_ticket(const hy_call* call) {
  int64_t* next = call->state;
  call->results[0].i64 = (*next)++;
  return HY_OK;
}

/* ---- !sample.mean, the mean of all the elements that were added to it ----------------------- */

static const hy_type mean_type = {sizeof(hy_type), 0, "mean", free};

typedef struct running_mean {
  double sum;
  uint64_t count;
} running_mean;

static hy_status mean_create(const hy_call* call) {
  running_mean* mean = calloc(1, sizeof(*mean));
  if (!mean) {
    return out_of_memory();
  }
  hy_status status = host->wrap(call, &mean_type, mean, &call->results[0].object);
  if (status) {
    free(mean);
  }
  return status;
}

static hy_status mean_add(const hy_call* call) {
  running_mean* mean = host->unwrap(call->arguments[0].object, &mean_type);
  hy_object* tensor = call->arguments[1].object;
  void* data = NULL;
  hy_status status = check_floats(tensor);
  if (status || (status = host->map(call, tensor, HY_MAP_READ, &data))) {
    return status;
  }
  const uint64_t count = host->layout(tensor).length / sizeof(float);
  for (uint64_t i = 0; i < count; ++i) {
    mean->sum += ((const float*)data)[i];
  }
  mean->count += count;
  return HY_OK;
}

static hy_status mean_print(const hy_call* call) {
  const running_mean* mean = host->unwrap(call->arguments[0].object, &mean_type);
  hy_object* label = call->arguments[1].object;
  if (mean->count == 0) {
    return host->error(HY_FAILED_PRECONDITION, "nothing has been added to the mean");
  }
  void* text = NULL;
  hy_status status = host->map(call, label, HY_MAP_READ, &text);
  if (!status) {
    fwrite(text, 1, host->layout(label).length, stdout);
    printf(": %g\n", mean->sum / (double)mean->count);
    fflush(stdout);
  }
  return status;
}

/* ---- Sorting, which returns its tensor at once and fills it when the input is ready --------- */

static hy_status sort_call(const hy_call* call) {
  hy_object* input = call->arguments[0].object;
  const hy_layout layout = host->layout(input);
  hy_status status = check_floats(input);
  return status ? status
                : host->create_tensor(call, layout.element, layout.rank, layout.shape,
                                      &call->results[0].object);
}

/* NaNs come last. */
static int compare_floats(const void* left, const void* right) {
  const float a = *(const float*)left;
  const float b = *(const float*)right;
  return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

static hy_status sort_finish(const hy_call* call) {
  hy_object* input = call->arguments[0].object;
  const uint64_t length = host->layout(input).length;
  void* data = NULL;
  hy_status status = host->map(call, call->results[0].object, HY_MAP_WRITE, &data);
  if (status || length == 0 || (status = host->read(input, 0, data, length))) {
    return status;
  }
  qsort(data, length / sizeof(float), sizeof(float), compare_floats);
  return HY_OK;
}

/* ---- The tables ----------------------------------------------------------------------------- */

static const char* const options[] = {"first", NULL};

static const hy_function functions[] = {
    {sizeof(hy_function), 0, "ticket", "", "i64", take_ticket, NULL},
    {sizeof(hy_function), 0, "mean.create", "", "mean", mean_create, NULL},
    {sizeof(hy_function), 0, "mean.add", "mean, tensor", "", mean_add, NULL},
    {sizeof(hy_function), 0, "mean.print", "mean, bytes", "", mean_print, NULL},
    {sizeof(hy_function), 0, "sort", "tensor, fence, fence", "tensor", sort_call, sort_finish},
};

const hy_module* halyard_module_entry(const hy_module_host* services) {
  static const hy_module module = {
      .size = sizeof(hy_module),
      .abi_version = HY_MODULE_ABI_VERSION,
      .name = "sample",
      .options = options,
      .functions = functions,
      .function_count = sizeof(functions) / sizeof(functions[0]),
      .types = &mean_type,
      .type_count = 1,
      .create = create,
      .destroy = free,
  };
  host = services;
  return &module;
}
