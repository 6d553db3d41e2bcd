if(NOT TARGET cuda_headers)
  return()
endif()

add_executable(cuda_benchmark benchmark.cc)
target_link_libraries(cuda_benchmark PRIVATE cuda_harness)
set_target_properties(cuda_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

set(bundle ${PROJECT_BINARY_DIR}/gpu-bundle)
set(programs cuda_benchmark cuda_tuned_test device_test)
set(files "")
foreach(program IN LISTS programs)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own needs; unlike LD_LIBRARY_PATH, it
  # keeps the bundle's libraries away from the target's tools.
  set_property(TARGET ${program} APPEND PROPERTY BUILD_RPATH $ORIGIN/../lib)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  list(APPEND files $<TARGET_FILE:${program}>)
endforeach()

add_custom_target(gpu_bundle ALL
  COMMAND ${CMAKE_COMMAND} "-DPROGRAMS=${files}" -DSCRIPT=${CMAKE_CURRENT_SOURCE_DIR}/run.sh
          -DBUNDLE=${bundle} -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake
  VERBATIM)
add_dependencies(gpu_bundle ${programs})

# Sanitizers swell the programs.
set(size_flag "")
if(ARRAYD_SANITIZE)
  set(size_flag --any-size)
endif()
string(LENGTH "${ARRAYD_SANITIZE}" sanitized)
add_test(NAME gpu_bundle_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${bundle}
          $<$<BOOL:${sanitized}>:--any-size>)
set_tests_properties(gpu_bundle_test PROPERTIES
  LABELS cuda TIMEOUT 300 ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})
