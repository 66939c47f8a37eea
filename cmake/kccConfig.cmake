# find_package(kcc) gives kcc_add_kernels(). KCC_EXECUTABLE is the compiler, looked for on PATH unless it is set.

cmake_policy(VERSION 3.21...4.0)

find_program(KCC_EXECUTABLE kcc
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../bin" "${CMAKE_CURRENT_LIST_DIR}/../target/release"
  DOC "The kcc compiler")
if(NOT KCC_EXECUTABLE)
  set(kcc_FOUND FALSE)
  set(kcc_NOT_FOUND_MESSAGE "kcc is not on PATH; set KCC_EXECUTABLE")
  return()
endif()

# kcc_add_kernels(<target> SOURCES <file.k>... [TARGETS <arch>...] [DEFINITIONS <NAME=VALUE>...]
#                 [INCLUDE_DIRECTORIES <dir>...] [OPTIONS <flag>...])
#
# Compiles each source's launchers into <target>, which can then include "<file>.h", as can what links to it.
# A source is rebuilt when it, a file that it imports, or kcc changes.
function(kcc_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;TARGETS;DEFINITIONS;INCLUDE_DIRECTORIES;OPTIONS")
  if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: kcc_add_kernels(<target> SOURCES <file.k>... [TARGETS <arch>...] ...)")
  endif()

  list(TRANSFORM arg_DEFINITIONS PREPEND -D OUTPUT_VARIABLE options)
  if(arg_TARGETS)
    list(JOIN arg_TARGETS "," architectures)
    list(APPEND options --target ${architectures})
  endif()
  foreach(directory IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH directory NORMALIZE)
    list(APPEND options -I "${directory}")
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kcc")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source STEM LAST_ONLY stem)
    set(out "${folder}/${stem}")
    add_custom_command(
      OUTPUT "${out}.c" "${out}.h"
      COMMAND "${KCC_EXECUTABLE}" build "${source}" --emit c --out-dir "${folder}" --depfile "${out}.d"
              ${options} ${arg_OPTIONS}
      DEPENDS "${source}" "${KCC_EXECUTABLE}"
      DEPFILE "${out}.d"
      COMMENT "Compiling the kernels of ${stem}"
      VERBATIM)
    target_sources(${target} PRIVATE "${out}.c" "${out}.h")
    if(NOT "C" IN_LIST languages)
      set_source_files_properties("${out}.c" PROPERTIES LANGUAGE CXX)
    endif()
  endforeach()

  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # As a property, so that the project may use either form of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${CMAKE_DL_LIBS} -pthread)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${CMAKE_DL_LIBS} -pthread)
endfunction()
