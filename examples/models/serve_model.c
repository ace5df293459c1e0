/* Serves MiniLM from several threads, which share one program and so one copy of its weights.
 *
 *   serve_model DEVICE MODEL.vmfb [THREADS] < requests
 *
 * A request is a line of token numbers. Its answer is a line that starts with the number of the
 * request, and then has the mean of the tokens' vectors. Answers come as they are ready. */
#include <halyard/halyard.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first three are MiniLM's. */
enum { max_tokens = 256, vocabulary = 30522, width = 384, max_threads = 64, max_line = 4096 };

typedef struct {
  halyard_device* device;
  halyard_function* model;
  atomic_long requests;
  atomic_long failures;
} server;

static void check(halyard_error* error) {
  if (error) {
    fprintf(stderr, "serve_model: %s\n", halyard_error_message(error));
    halyard_error_release(error);
    exit(1);
  }
}

/* Returns the number of the request, or 0 at the end. A line that is too long becomes empty. */
static long next_request(server* shared, char* line) {
  flockfile(stdin);
  const long number = fgets(line, max_line, stdin) ? ++shared->requests : 0;
  if (number && !strchr(line, '\n') && !feof(stdin)) {
    line[0] = '\0';
    for (int skipped = 0; skipped != '\n' && skipped != EOF;) {
      skipped = getchar();
    }
  }
  funlockfile(stdin);
  return number;
}

/* Returns the number of tokens, or 0 for a bad request. The model does not check its tokens. */
static uint64_t parse(const char* line, int64_t* tokens) {
  uint64_t count = 0;
  while (line[strspn(line, " \t\r\n")] != '\0') {
    char* end;
    const long token = strtol(line, &end, 10);
    if (end == line || token < 0 || token >= vocabulary || count == max_tokens) {
      return 0;
    }
    tokens[count++] = token;
    line = end;
  }
  return count;
}

/* Fills `states` with a vector for each token. It takes no lock, so the threads' calls overlap. */
static halyard_error* embed(const server* shared, const char* line, float* states,
                            uint64_t* count) {
  int64_t rows[3][max_tokens] = {{0}}; /* the tokens, the mask and the segments */
  *count = parse(line, rows[0]);
  if (*count == 0) {
    return halyard_error_create(HALYARD_INVALID_ARGUMENT,
                                "a request is 1 to 256 numbers from 0 to 30521");
  }
  for (uint64_t i = 0; i < *count; ++i) {
    rows[1][i] = 1;
  }

  const uint64_t shape[] = {1, *count};
  halyard_value inputs[3] = {{0}};
  halyard_value result = {0};
  halyard_error* error = NULL;
  for (int i = 0; i < 3 && !error; ++i) {
    inputs[i].kind = HALYARD_VALUE_TENSOR;
    error = halyard_tensor_upload(shared->device, HALYARD_ELEMENT_I64, shape, 2, rows[i],
                                  *count * sizeof(int64_t), &inputs[i].of.tensor);
  }
  if (!error) {
    error = halyard_function_call(shared->model, inputs, 3, &result, 1);
  }
  if (!error) {
    halyard_tensor* tensor = result.kind == HALYARD_VALUE_TENSOR ? result.of.tensor : NULL;
    error =
        halyard_tensor_read(tensor, HALYARD_ELEMENT_F32, states, *count * width * sizeof(float));
  }
  halyard_values_release(inputs, 3);
  halyard_values_release(&result, 1);
  return error;
}

static void print_mean(const float* states, uint64_t count) {
  for (uint64_t column = 0; column < width; ++column) {
    double sum = 0;
    for (uint64_t token = 0; token < count; ++token) {
      sum += states[token * width + column];
    }
    printf(" %.6f", sum / (double)count);
  }
}

static void* serve(void* context) {
  server* shared = context;
  char line[max_line];
  float states[max_tokens * width];
  for (long number; (number = next_request(shared, line)) != 0;) {
    uint64_t count = 0;
    halyard_error* error = embed(shared, line, states, &count);
    flockfile(stdout);
    printf("%ld", number);
    if (error) {
      printf(" error: %s", halyard_error_message(error));
      ++shared->failures;
    } else {
      print_mean(states, count);
    }
    printf("\n");
    fflush(stdout);
    funlockfile(stdout);
    halyard_error_release(error);
  }
  return NULL;
}

static halyard_memory_statistics memory_of(halyard_device* device) {
  halyard_memory_statistics memory = {.size = sizeof(memory)};
  check(halyard_device_get_memory_statistics(device, &memory));
  return memory;
}

int main(int argc, char** argv) {
  char* end = "";
  const long thread_count = argc == 4 ? strtol(argv[3], &end, 10) : 8;
  if (argc < 3 || argc > 4 || *end != '\0' || thread_count < 1 || thread_count > max_threads) {
    fprintf(stderr, "usage: serve_model DEVICE MODEL.vmfb [THREADS, from 1 to 64] < requests\n");
    return 2;
  }
  server shared = {0};
  halyard_program* program;
  check(halyard_device_open(argv[1], NULL, &shared.device));
  const halyard_program_options options = {
      .size = sizeof(options), .devices = &shared.device, .device_count = 1};
  check(halyard_program_open(argv[2], &options, &program));
  check(halyard_program_find_function(program, "", &shared.model));
  halyard_program_release(program); /* the function keeps it loaded */
  const uint64_t loaded = memory_of(shared.device).used;

  pthread_t threads[max_threads];
  for (long i = 0; i < thread_count; ++i) {
    if (pthread_create(&threads[i], NULL, serve, &shared) != 0) {
      check(halyard_error_create(HALYARD_UNAVAILABLE, "cannot start a thread; ask for fewer"));
    }
  }
  for (long i = 0; i < thread_count; ++i) {
    pthread_join(threads[i], NULL);
  }

  fprintf(stderr, "device memory: %" PRIu64 " bytes after loading, %" PRIu64 " at the peak\n",
          loaded, memory_of(shared.device).peak_used);
  halyard_function_release(shared.model);
  halyard_device_release(shared.device);
  return shared.failures > 0 || ferror(stdout);
}
