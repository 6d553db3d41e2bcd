find_package(GTest CONFIG REQUIRED)

# arrayd_test_program(name SOURCES ... DEPS ...): a GoogleTest program in build/tests/bin.
function(arrayd_test_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_DEPS} GTest::gmock GTest::gtest_main)
  # Test bodies are long and run once: optimising them costs more than it saves.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# Keeps the kernels of daemons without a state folder out of the user's home.
set(ARRAYD_TEST_CACHE_HOME ${PROJECT_BINARY_DIR}/tests/cache_home)

if(Python_EXECUTABLE)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('platlib'))"
    OUTPUT_VARIABLE site_packages OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(ARRAYD_NVRTC_12_DIR ${site_packages}/nvidia/cuda_nvrtc/lib)
endif()

# `${ARRAYD_ON_CUDA} COMMAND...` runs a command on a GPU or over the driver stand-in.
set(ARRAYD_ON_CUDA ${PROJECT_BINARY_DIR}/tests/on_cuda)
set(cuda_include_dir "")
if(TARGET cuda_headers)
  set(cuda_include_dir ${ARRAYD_CUDA_INCLUDE_DIR})
endif()
configure_file(on_cuda.sh.in ${ARRAYD_ON_CUDA} @ONLY)

# Kernels compiled by one run of the suites serve the next.
set(ARRAYD_TEST_KERNEL_CACHE ${PROJECT_BINARY_DIR}/tests/kernel_cache)
file(MAKE_DIRECTORY ${ARRAYD_TEST_KERNEL_CACHE})

# arrayd_device_tests(target [LABELS ...] [SHARDS n] [COMMAND ...]): runs a GoogleTest program, or
# the command, once on each back end, as the tests target.cpu and target.cuda. SHARDS divides the
# slower CUDA run into the tests target.cuda.0 and so on, which ctest can run side by side.
function(arrayd_device_tests target)
  cmake_parse_arguments(arg "" "SHARDS" "LABELS;COMMAND" ${ARGN})
  if(NOT arg_COMMAND)
    set(arg_COMMAND $<TARGET_FILE:${target}>)
  endif()
  set(cache ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE}
            XDG_CACHE_HOME=${ARRAYD_TEST_CACHE_HOME})

  add_test(NAME ${target}.cpu COMMAND ${arg_COMMAND})
  set_tests_properties(${target}.cpu PROPERTIES
    LABELS "cpu;${arg_LABELS}" TIMEOUT 600 ENVIRONMENT "ARRAYD_TEST_DEVICE=cpu;${cache}")

  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    set(name ${target}.cuda)
    set(environment ARRAYD_TEST_DEVICE=cuda:0 ${cache})
    if(arg_SHARDS GREATER 1)
      string(APPEND name .${shard})
      list(APPEND environment GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX=${shard})
    endif()
    add_test(NAME ${name} COMMAND ${ARRAYD_ON_CUDA} ${arg_COMMAND})
    set_tests_properties(${name} PROPERTIES
      LABELS "cuda;${arg_LABELS}" TIMEOUT 1200 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
  endforeach()
endfunction()

set(ARRAYD_PYTEST ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1
  PYTHONPATH=${PROJECT_BINARY_DIR}/python ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider)

# Runs each test_X.py of the current folder on each back end, as FOLDER_X.cpu and FOLDER_X.cuda.
function(arrayd_pytest_files)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file ${files})
    string(REGEX REPLACE ".*/([^/]*)/test_([^/]*)\\.py" "\\1_\\2" name ${file})
    arrayd_device_tests(${name} COMMAND ${ARRAYD_PYTEST} ${file})
  endforeach()
endfunction()

if(TARGET cuda_headers)
  add_subdirectory(gpusim)
  add_subdirectory(cublassim)
  add_subdirectory(cufftsim)
  add_subdirectory(cusolversim)
endif()
add_subdirectory(reference)
add_subdirectory(functions)
add_subdirectory(harness)
add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(ops)
add_subdirectory(npy)
add_subdirectory(fuzz)
add_subdirectory(large)
add_subdirectory(docs)
add_subdirectory(bench)
add_subdirectory(bundle)
if(TARGET arrayd_python)
  add_subdirectory(python)
  add_subdirectory(tenants)
  add_subdirectory(full_size)
  add_subdirectory(operations)
  add_subdirectory(deploy)
  add_subdirectory(packages)
endif()
