# A toolchain file.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CORE m0)
set(SCRIPT board/mps2.ld)
set(QEMU qemu-system-arm -M microbit
  -global nrf51-soc.flash-size=0x400000 -global nrf51-soc.sram-size=0x400000)
set(gcc arm-none-eabi-gcc)
set(triple arm-none-eabi)
set(flags "-mcpu=cortex-m0 -mthumb")
include("${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake")
