if(NOT TARGET cuda_headers)
  return()
endif()

add_executable(cuda_benchmark benchmark.cc)
target_link_libraries(cuda_benchmark PRIVATE cuda_harness)
set_target_properties(cuda_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Unlike a RUNPATH, an RPATH also serves the libraries' own needs; unlike LD_LIBRARY_PATH, it keeps
# the bundle's libraries away from the target's tools.
function(search_bundle_first target path_to_lib)
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH $ORIGIN/${path_to_lib})
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

set(programs arrayd cuda_benchmark cuda_tuned_test device_test)
set(files "")
foreach(program IN LISTS programs)
  search_bundle_first(${program} ../lib)
  list(APPEND files $<TARGET_FILE:${program}>)
endforeach()

# Sanitizers swell the programs, and their reports need the symbols.
set(strip ${CMAKE_STRIP})
set(test_flags "")
if(ARRAYD_SANITIZE)
  set(strip "")
  list(APPEND test_flags --any-size)
endif()

# bundle_target(name folder [MODULE extension] [ALL])
function(bundle_target name folder)
  cmake_parse_arguments(arg "" "MODULE" "" ${ARGN})
  set(module_file "")
  if(arg_MODULE)
    search_bundle_first(${arg_MODULE} ../../lib)
    set(module_file $<TARGET_FILE:${arg_MODULE}>)
  endif()
  add_custom_target(${name} ${arg_UNPARSED_ARGUMENTS}
    COMMAND ${CMAKE_COMMAND} "-DPROGRAMS=${files}" -DMODULE=${module_file} -DSTRIP=${strip}
            -DBUNDLE=${folder} -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake
    VERBATIM)
  add_dependencies(${name} ${programs} ${arg_MODULE})
endfunction()

set(ARRAYD_BUNDLE_PYTHON "" CACHE FILEPATH "The Python that the target gpu_bundle is built for")
if(TARGET arrayd_python AND ARRAYD_BUNDLE_PYTHON)
  include(python_module.cmake)
  python_module_for(bundled_python ${ARRAYD_BUNDLE_PYTHON})
  if(TARGET bundled_python)
    bundle_target(gpu_bundle ${PROJECT_BINARY_DIR}/gpu-bundle MODULE bundled_python)
  endif()
endif()

# The bundle under test has the module of the build's own Python, so that tests need no other.
set(tested ${CMAKE_CURRENT_BINARY_DIR}/tested)
if(TARGET arrayd_python)
  bundle_target(tested_bundle ${tested} ALL MODULE arrayd_python)
  list(APPEND test_flags --python ${Python_EXECUTABLE})
else()
  bundle_target(tested_bundle ${tested} ALL)
endif()
add_test(NAME gpu_bundle_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${tested}
          ${test_flags})
set_tests_properties(gpu_bundle_test PROPERTIES
  LABELS cuda TIMEOUT 300 ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})
