if(NOT TARGET cuda_headers)
  return()
endif()

add_executable(cuda_benchmark benchmark.cc)
target_link_libraries(cuda_benchmark PRIVATE cuda_harness)
set_target_properties(cuda_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

if(NOT TARGET arrayd_python)
  return()
endif()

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

# The machine with the GPU need not have protoc.
file(GLOB protocol RELATIVE ${PROJECT_SOURCE_DIR}/proto ${PROJECT_SOURCE_DIR}/proto/arrayd/v1/*.proto)

# bundle_target(name folder extension_module [ALL])
function(bundle_target name folder module)
  search_bundle_first(${module} ../../lib)
  add_custom_target(${name} ${ARGN}
    COMMAND ${CMAKE_COMMAND} "-DPROGRAMS=${files}" -DMODULE=$<TARGET_FILE:${module}>
            -DSTRIP=${CMAKE_STRIP} -DBUNDLE=${folder} -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake
    COMMAND protoc -I${PROJECT_SOURCE_DIR}/proto --include_imports
            --descriptor_set_out=${folder}/proto/descriptors.pb ${protocol}
    VERBATIM)
  add_dependencies(${name} ${programs} ${module})
endfunction()

set(ARRAYD_BUNDLE_PYTHON "" CACHE FILEPATH "The Python that the target gpu_bundle is built for")
if(ARRAYD_BUNDLE_PYTHON)
  include(python_module.cmake)
  python_module_for(bundled_python ${ARRAYD_BUNDLE_PYTHON})
  if(TARGET bundled_python)
    bundle_target(gpu_bundle ${PROJECT_BINARY_DIR}/gpu-bundle bundled_python)
  endif()
endif()

# The bundle under test has the module of the build's own Python, so that tests need no other.
set(tested ${CMAKE_CURRENT_BINARY_DIR}/tested)
bundle_target(tested_bundle ${tested} arrayd_python ALL)
add_test(NAME gpu_bundle_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in ${ARRAYD_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_bundle.py)
set_tests_properties(gpu_bundle_test PROPERTIES
  LABELS cuda TIMEOUT 600
  ENVIRONMENT "ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE};ARRAYD_TEST_BUNDLE=${tested}")
