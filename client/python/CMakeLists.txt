# The Python client is built for the interpreter given by -DPython_EXECUTABLE, if that has nanobind.
# The instrumented client cannot be loaded into an ordinary interpreter.
if(NOT Python_EXECUTABLE OR ARRAYD_SANITIZE)
  return()
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(SKBUILD AND NOT Python_FOUND)
  message(FATAL_ERROR "arrayd needs Python's headers. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install python3-dev")
elseif(NOT nanobind_folder OR NOT Python_FOUND)
  message(NOTICE "${Python_EXECUTABLE} lacks nanobind or Python's headers: "
                 "building without the Python client.")
  return()
endif()
set(nanobind_DIR ${nanobind_folder})
find_package(nanobind CONFIG REQUIRED)

# Every function that these headers declare is bound by its signature, unless functions.cc binds it.
set(headers contractions creation manipulation numeric routines sorting statistics top_k)
list(APPEND headers bits editing indexing views)
list(APPEND headers calculus signal)
set(bound_by_hand allclose average clip fill_diagonal full_like isclose pad put_along_axis tensordot)
set(bindings "")
foreach(header ${headers})
  set(path ${PROJECT_SOURCE_DIR}/client/include/arrayd/${header}.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  # `Type name(` at the start of a line, or a row such as `ARRAYD_REDUCTION(name)`.
  string(REGEX MATCHALL "\n([A-Za-z:<>]+ [a-z_0-9]+\\(|ARRAYD_[A-Z]+\\([a-z_0-9]+\\))" names "${text}")
  list(TRANSFORM names REPLACE ".*[ (]([a-z_0-9]+)[()]" "\\1")
  list(REMOVE_ITEM names ${bound_by_hand})
  foreach(name ${names})
    string(APPEND bindings "ARRAYD_BIND(${name})\n")
  endforeach()
endforeach()
set(generated ${PROJECT_BINARY_DIR}/client/python/generated)
file(CONFIGURE OUTPUT ${generated}/declared_functions.inc CONTENT "${bindings}")

set(hot array.cc convert.cc frames.cc front.cc gil.cc instance.cc kernel.cc plain_calls.cc scalars.cc
        spellings.cc steps.cc subscript.cc ufunc.cc)
file(GLOB glue RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM glue ${hot})
nanobind_add_module(arrayd_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${hot} ${glue})
target_include_directories(arrayd_python PRIVATE ${PROJECT_SOURCE_DIR} ${generated})
target_link_libraries(arrayd_python PRIVATE arrayd::client)
# Other extensions may bring their own gRPC and protobuf code, which ours must not mix with.
target_link_options(arrayd_python PRIVATE LINKER:--exclude-libs,ALL)
# These are glue around calls that cost far more.
set_source_files_properties(${glue} PROPERTIES COMPILE_OPTIONS -O1)
add_dependencies(arrayd_python arrayd)

# The package in the build folder links to its sources, and to the daemon that `private` starts.
set(package ${PROJECT_BINARY_DIR}/python/arrayd)
set_target_properties(arrayd_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB links ${package}/*)
foreach(link ${links})
  if(IS_SYMLINK ${link})
    file(REMOVE ${link}) # Its source may be gone.
  endif()
endforeach()
file(GLOB sources CONFIGURE_DEPENDS arrayd/*.py arrayd/lib arrayd/polynomial arrayd/py.typed)
foreach(target ${sources} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/arrayd)
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_stub(arrayd_stubs MODULE arrayd._core OUTPUT ${package}/_core.pyi
  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS arrayd_python
  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt)
