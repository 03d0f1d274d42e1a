# cmake -B build --toolchain cmake/cortex-m4.cmake [-DTOOLCHAIN=clang] [-DFLOAT=hard] [-DKEM=OFF]
#   or cortex-m3.cmake, cortex-m0.cmake or rv32.cmake
# cmake --build build --target run
cmake_minimum_required(VERSION 3.21)
project(masked_firmware C ASM)
option(KEM "Include ML-KEM-768" ON)

include(cmake/maskc.cmake)
add_compile_options(-O2 -Wall -Wextra -Werror -ffreestanding -ffunction-sections -fdata-sections)

maskc_add_library(first SPEC falcon.fpr TARGET ${CORE})
# Masked C, to show that it links beside assembly. A product should use assembly, and the
# Cortex-M0 would need the compiler's helpers.
set(second c)
if(CORE STREQUAL "m0")
  set(second m0)
endif()
maskc_add_library(second SPEC falcon.fpr TARGET ${second} ORDER 2 PREFIX fpr2_)
target_compile_definitions(second PRIVATE MASKC_ACCEPT_VALUE_LEAKAGE)

add_executable(firmware main.c board/startup.c board/memory.c fill/predictable.c fill/stm32f4.c)
set_target_properties(firmware PROPERTIES SUFFIX .elf)
target_link_libraries(firmware PRIVATE first second)
target_link_options(firmware PRIVATE
  -nostdlib "-T${CMAKE_CURRENT_SOURCE_DIR}/${SCRIPT}" LINKER:--gc-sections)

if(KEM)
  maskc_add_library(kem SPEC kem.mlkem TARGET ${CORE})
  target_link_libraries(firmware PRIVATE kem)
  target_compile_definitions(firmware PRIVATE WITH_KEM)
endif()

add_custom_target(run
  COMMAND ${QEMU} -display none -semihosting -kernel $<TARGET_FILE:firmware>
  DEPENDS firmware
  VERBATIM)
