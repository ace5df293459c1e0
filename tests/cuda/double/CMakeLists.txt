# Each library is in a folder of its own, so that only what asks for it can find it.
function(name_like_libcuda target folder)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

add_library(cuda_double SHARED
            call.cpp
            control.cpp
            devices.cpp
            engine.cpp
            entry_points.cpp
            graphs.cpp
            image.cpp
            launch.cpp
            memory.cpp
            modules.cpp
            ptx_decoder.cpp
            ptx_parser.cpp
            state.cpp
            streams.cpp
            transfers.cpp
            virtual_memory.cpp)
name_like_libcuda(cuda_double ${HALYARD_CUDA_DOUBLE_DIR})
target_link_libraries(cuda_double PUBLIC halyard_cuda_headers
                      PRIVATE PkgConfig::cuda_double_codecs Threads::Threads)
# Its thread runs for the life of the process.
target_link_options(cuda_double PRIVATE LINKER:-z,nodelete)
# Only what does a kernel's work repays the time that optimising takes.
target_compile_options(cuda_double PRIVATE -O0)
add_library(cuda_double_kernels OBJECT address_space.cpp cublas.cpp ptx_interpreter.cpp twins.cpp)
target_link_libraries(cuda_double_kernels PRIVATE halyard_cuda_headers Halyard::headers)
target_link_libraries(cuda_double PRIVATE cuda_double_kernels)

# The double stands in for cuBLAS too. The empty files hide any other, as if none were installed.
foreach(name libcublas.so.12 libcublas.so.13)
  file(WRITE ${HALYARD_CUDA_DOUBLE_DIR}/no-cublas/${name} "")
  file(CREATE_LINK libcuda.so.1 ${HALYARD_CUDA_DOUBLE_DIR}/${name} SYMBOLIC)
endforeach()

foreach(kind stub old)
  add_library(cuda_double_${kind} SHARED unusable.c)
  name_like_libcuda(cuda_double_${kind} ${HALYARD_CUDA_DOUBLE_DIR}/${kind})
endforeach()
target_compile_definitions(cuda_double_stub PRIVATE STUB)
