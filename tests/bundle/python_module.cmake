# python_module_for(target interpreter): the extension module once more, for another Python. Only
# the bindings are compiled again. FindPython, on which nanobind's own functions rest, knows one
# interpreter per build, so this follows nanobind's recipe for builds without them.
function(python_module_for target interpreter)
  execute_process(
    COMMAND ${interpreter} -c
            "import sysconfig as s; print(s.get_path('include'), s.get_config_var('EXT_SUFFIX'), sep=';')"
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(POP_FRONT answer headers suffix)
  if(NOT EXISTS ${headers}/Python.h)
    message(NOTICE "${interpreter} has no headers: there is no target gpu_bundle.")
    return()
  endif()

  get_target_property(folder arrayd_python SOURCE_DIR)
  get_target_property(sources arrayd_python SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(${target} MODULE EXCLUDE_FROM_ALL ${sources} ${NB_DIR}/src/nb_combined.cpp)
  # Its own only: those of what it links hold the other Python's headers.
  get_target_property(includes arrayd_python INCLUDE_DIRECTORIES)
  target_include_directories(${target} PRIVATE ${includes})
  target_include_directories(${target} SYSTEM PRIVATE
    ${headers} ${NB_DIR}/include ${NB_DIR}/ext/robin_map/include)
  target_compile_options(${target} PRIVATE -fno-strict-aliasing -fvisibility=hidden)
  target_link_libraries(${target} PRIVATE arrayd::client)
  target_link_options(${target} PRIVATE -s LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME _core SUFFIX ${suffix} EXPORT_COMPILE_COMMANDS OFF)
endfunction()
