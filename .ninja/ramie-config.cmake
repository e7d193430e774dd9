# find_package(ramie) gives ramie::ramie, ramie::static, ramie::jemalloc, ramie::auto and
# ramie::remote. Paths are relative to this file, so the installation can be moved.
if(TARGET ramie::ramie)
  return()
endif()

get_filename_component(_ramie_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_ramie_include "${_ramie_lib}/@LIBDIR_TO_PREFIX@/include" ABSOLUTE)

add_library(ramie::ramie SHARED IMPORTED)
add_library(ramie::static STATIC IMPORTED)
set_target_properties(ramie::ramie ramie::static PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_ramie_include}"
  INTERFACE_COMPILE_OPTIONS -fstack-clash-protection)
set_target_properties(ramie::ramie PROPERTIES IMPORTED_LOCATION "${_ramie_lib}/libramie.so")
set_target_properties(ramie::static PROPERTIES
  IMPORTED_LOCATION "${_ramie_lib}/libramie.a"
  INTERFACE_LINK_LIBRARIES "hwloc;m")

add_library(ramie::remote SHARED IMPORTED)
set_target_properties(ramie::remote PROPERTIES
  IMPORTED_LOCATION "${_ramie_lib}/libramie-remote.so"
  INTERFACE_LINK_LIBRARIES ramie::ramie)

# No strong symbol needs these two, so --as-needed would drop them.
add_library(ramie::jemalloc INTERFACE IMPORTED)
set_target_properties(ramie::jemalloc PROPERTIES
  INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state")
add_library(ramie::auto INTERFACE IMPORTED)
set_target_properties(ramie::auto PROPERTIES
  INTERFACE_LINK_DIRECTORIES "${_ramie_lib}"
  INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--no-as-needed,-lramie-auto,--pop-state;ramie::ramie")

unset(_ramie_lib)
unset(_ramie_include)
