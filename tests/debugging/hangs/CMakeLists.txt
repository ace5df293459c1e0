# The reports of waits in C++ are in tests/core/hang_test.cpp, over a driver that never finishes.
halyard_add_cpu_kernels(stuck stuck_kernel.c)
halyard_add_pytest(hangs debugging)
