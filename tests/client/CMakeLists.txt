add_executable(idle_client idle_client.cc)
target_link_libraries(idle_client PRIVATE arrayd::client)
set_target_properties(idle_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
arrayd_test_program(client_test SOURCES fixture.cc ${sources}
  DEPS arrayd::client codec harness wire)
add_dependencies(client_test idle_client)
target_compile_definitions(client_test PRIVATE ARRAYD_IDLE_CLIENT="$<TARGET_FILE:idle_client>")
arrayd_device_tests(client_test LABELS concurrent)

add_test(NAME demo COMMAND arrayd_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT ARRAYD_ADDRESS=private TIMEOUT 300)
