# The tests of loading and running shaders. They are part of vulkan_tests, which runs on the default
# device, and they run again on the other implementations.
target_sources(vulkan_tests PRIVATE
  binding_test.cpp
  compiler_output_test.cpp
  constant_test.cpp
  shader_feature_test.cpp
  subgroup_test.cpp)
target_compile_definitions(vulkan_tests PRIVATE
  HALYARD_TEST_HAS_CURRENT_GLSLANG=$<BOOL:${HALYARD_CURRENT_GLSLANG}>)

halyard_add_vulkan_test(vulkan.shaders
  COMMAND vulkan_tests
          --gtest_filter=Shaders.*:Bindings.*:AddressTable.*:CompilerOutput.*:Constants.*:Subgroups.*:CooperativeMatrices.*
  IMPLEMENTATIONS current-lavapipe swiftshader)
