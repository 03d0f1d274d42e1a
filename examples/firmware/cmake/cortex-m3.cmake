# A toolchain file.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CORE m3)
set(SCRIPT board/mps2.ld)
set(QEMU qemu-system-arm -M mps2-an385)
set(gcc arm-none-eabi-gcc)
set(triple arm-none-eabi)
set(flags "-mcpu=cortex-m3 -mthumb")
include("${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake")
