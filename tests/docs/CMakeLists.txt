# Runs the examples of these pages: each ```cpp block is a program, and ```pycon blocks are doctests.
set(pages ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/api.md
          ${PROJECT_SOURCE_DIR}/docs/kernels.md ${PROJECT_SOURCE_DIR}/docs/linalg.md
          ${PROJECT_SOURCE_DIR}/docs/profiling.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

# The examples connect to the default address, and `private` finds the daemon on PATH.
function(example_test name)
  add_test(NAME docs.${name} COMMAND ${ARGN})
  set_tests_properties(docs.${name} PROPERTIES TIMEOUT 300
    ENVIRONMENT "ARRAYD_ADDRESS=private;PYTHONPATH=${PROJECT_BINARY_DIR}/python"
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin)
endfunction()

foreach(page ${pages})
  cmake_path(GET page STEM stem)
  string(TOLOWER ${stem} stem)
  file(READ ${page} text)
  set(number 0)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(source "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_2}")
    math(EXPR number "${number} + 1")
    set(name ${stem}_example_${number})
    file(CONFIGURE OUTPUT ${name}.cc CONTENT "@source@" @ONLY)
    add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
    target_link_libraries(${name} PRIVATE arrayd::client)
    target_compile_options(${name} PRIVATE -O0 -UNDEBUG)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_dependencies(${name} arrayd)
    example_test(${name} ${name})
  endwhile()
  if(number EQUAL 0)
    message(SEND_ERROR "${page} has no C++ example to test")
  endif()
endforeach()

if(TARGET arrayd_python)
  foreach(topic arrow dask exchange fft files models places random sharing transfers workers)
    list(APPEND pages ${PROJECT_SOURCE_DIR}/docs/${topic}.md)
  endforeach()
  example_test(python ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_pages.py ${pages})
endif()
