# find_package(ramie) gives ramie::ramie, ramie::static, ramie::jemalloc, ramie::auto and
# ramie::remote. Paths are relative to this file, so the installation can be moved.
cmake_policy(VERSION 4.4)
if(TARGET ramie::ramie)
  return()
endif()

block(SCOPE_FOR VARIABLES)
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../.." lib)
cmake_path(SET headers NORMALIZE "${lib}/@LIBDIR_TO_PREFIX@/include")

add_library(ramie::ramie SHARED IMPORTED)
add_library(ramie::static STATIC IMPORTED)
set_target_properties(ramie::ramie ramie::static PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${headers}"
  INTERFACE_COMPILE_OPTIONS -fstack-clash-protection)
set_target_properties(ramie::ramie PROPERTIES IMPORTED_LOCATION "${lib}/libramie.so")
set_target_properties(ramie::static PROPERTIES
  IMPORTED_LOCATION "${lib}/libramie.a"
  INTERFACE_LINK_LIBRARIES "hwloc;m")

add_library(ramie::remote SHARED IMPORTED)
set_target_properties(ramie::remote PROPERTIES
  IMPORTED_LOCATION "${lib}/libramie-remote.so"
  INTERFACE_LINK_LIBRARIES ramie::ramie)

# No strong symbol needs these two, so --as-needed would drop them.
add_library(ramie::jemalloc INTERFACE IMPORTED)
set_target_properties(ramie::jemalloc PROPERTIES
  INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state")
add_library(ramie::auto INTERFACE IMPORTED)
set_target_properties(ramie::auto PROPERTIES
  INTERFACE_LINK_DIRECTORIES "${lib}"
  INTERFACE_LINK_LIBRARIES "-Wl,--push-state,--no-as-needed,-lramie-auto,--pop-state;ramie::ramie")
endblock()
