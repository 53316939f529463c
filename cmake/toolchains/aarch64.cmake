# Cross-builds for AArch64 with Debian's toolchain, and runs the tests under qemu-user.
# Libraries beyond the C library are looked for under sysroot/ in the build folder; see scripts/sysroot.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

if(NOT DEFINED ENV{PKG_CONFIG_SYSROOT_DIR}) # each trial compilation reads this file again, in its own folder
    set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_BINARY_DIR}/sysroot)
    set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_BINARY_DIR}/sysroot/usr/lib/aarch64-linux-gnu/pkgconfig)
endif()
