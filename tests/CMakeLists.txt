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

if(TARGET cuda_headers)
  add_subdirectory(gpusim)
endif()
add_subdirectory(reference)
add_subdirectory(harness)
add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(bench)
