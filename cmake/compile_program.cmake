# Makes `output` from `source` with `compiler` and `flags`. A program does not depend on how Halyard
# is built, so build trees share the last result, at the path `cached`.

file(SHA256 ${source} content)
file(TIMESTAMP ${compiler} installed UTC)
# A program's source map holds the path of its source.
set(key "${compiler} ${installed} ${source} ${content} ${flags}")

file(LOCK ${cached}.lock)
if(EXISTS ${cached}.key AND EXISTS ${cached}.vmfb)
  file(READ ${cached}.key cached_key)
endif()
if(NOT key STREQUAL "${cached_key}")
  file(REMOVE ${cached}.key)
  execute_process(COMMAND ${compiler} ${source} ${flags} -o ${cached}.vmfb COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE ${cached}.key "${key}")
endif()
file(COPY_FILE ${cached}.vmfb ${output})
