# What the core, the runtime and the front ends all need. Each library links a hidden copy, so
# nothing here may keep state that has to be the same across the process.
add_library(halyard_support STATIC cpu_features.cpp elf_image.cpp file.cpp operation_names.cpp
                                   shared_object.cpp text.cpp thread_spares.cpp uri.cpp)
target_include_directories(halyard_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(halyard_support PUBLIC Halyard::headers fmt::fmt ${CMAKE_DL_LIBS})
target_compile_options(halyard_support PRIVATE -fno-semantic-interposition)
