foreach(program idle_client leaving_client)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE arrayd::client)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
arrayd_test_program(client_test SOURCES fixture.cc ${sources}
  DEPS arrayd::client codec harness wire)
# It looks for its own lines.
set_source_files_properties(profile_test.cc PROPERTIES COMPILE_OPTIONS -g1)
add_dependencies(client_test idle_client leaving_client)
target_compile_definitions(client_test PRIVATE ARRAYD_IDLE_CLIENT="$<TARGET_FILE:idle_client>"
  ARRAYD_LEAVING_CLIENT="$<TARGET_FILE:leaving_client>")
arrayd_device_tests(client_test LABELS concurrent)

# The statement must fail to compile, with that advice. Further arguments are compiler flags.
function(must_not_compile name statement advice)
  configure_file(refused.cc.in ${name}.cc @ONLY)
  add_test(NAME refused.${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -S ${ARGN}
           -I${PROJECT_SOURCE_DIR}/client/include ${name}.cc)
  set_tests_properties(refused.${name} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${advice}")
endfunction()
must_not_compile(array_to_slice "a.slice(0, 1) = a + 1" "use a.assign")
must_not_compile(number_to_slice "a.slice(a > 1) = 0" "use a.assign")
must_not_compile(assignment_to_result "(a + 1) = a" "use a.assign")
must_not_compile(typed_slice "typed.slice(0) = typed" "use a.assign")
must_not_compile(typed_slice_as_array "typed.slice(0).array() = a" "use a.assign")
must_not_compile(update_of_copy "a.take(0) += 10" "Use a.slice.indices. .= value")
must_not_compile(return_from_a_branch "arrayd::kernel::if_(true, [] { return 1; })" "use return_")
must_not_compile(write_to_a_whole
  "[](arrayd::kernel::Whole table) { table[0] = 1; }" "(discards qualifiers|no viable overloaded)")
must_not_compile(library_fills_by_copy "a.copy().fill(1)" "Draft" -DARRAYD_COMPOSING)
must_not_compile(library_fills_in_place "a *= 2" "Draft" -DARRAYD_COMPOSING)

add_test(NAME demo COMMAND arrayd_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT ARRAYD_ADDRESS=private TIMEOUT 300)
