# maskc_add_library(<name> SPEC <path or shipped module> [TARGET <target>] [ORDER <n>]
#                   [PREFIX <prefix>] [OPTIONS <more arguments of `maskc compile`>...])
#
# Adds a static library that is generated again when the spec or any of its imports changes. Its
# users include "<stem>.h", or "<name>/<stem>.h" if two libraries come from one spec. Assembly
# needs the ASM language. Needs CMake 3.20.

find_program(MASKC_EXECUTABLE maskc REQUIRED)

function(maskc_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SPEC;TARGET;ORDER;PREFIX" "OPTIONS")
  if(NOT arg_SPEC OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: maskc_add_library(<name> SPEC <spec> [TARGET <target>] [ORDER <n>] "
                        "[PREFIX <prefix>] [OPTIONS ...])")
  endif()

  if(arg_SPEC MATCHES "\\.mask$")
    cmake_path(GET arg_SPEC STEM LAST_ONLY stem)
  else()
    string(REGEX REPLACE ".*\\." "" stem "${arg_SPEC}")
  endif()
  foreach(option TARGET ORDER PREFIX)
    if(DEFINED arg_${option})
      string(TOLOWER "--${option}" flag)
      list(APPEND arg_OPTIONS "${flag}" "${arg_${option}}")
    endif()
  endforeach()

  set(root "${CMAKE_CURRENT_BINARY_DIR}/maskc")
  set(folder "${root}/${name}")
  set(extension c)
  if(DEFINED arg_TARGET AND NOT arg_TARGET STREQUAL "c")
    set(extension S)
  endif()
  set(files "${folder}/${stem}.h" "${folder}/${stem}.${extension}" "${folder}/maskc.c")

  add_custom_command(
    OUTPUT ${files}
    COMMAND "${MASKC_EXECUTABLE}" compile "${arg_SPEC}" ${arg_OPTIONS}
            --out "${folder}" --depfile "${folder}.d"
    DEPFILE "${folder}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Masking ${arg_SPEC}"
    VERBATIM)
  add_library(${name} STATIC ${files})
  target_include_directories(${name} PUBLIC "${folder}" "${root}")
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
endfunction()
