add_executable(idle_client idle_client.cc)
target_link_libraries(idle_client PRIVATE arrayd::client)
set_target_properties(idle_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

arrayd_test_program(client_test
  SOURCES array_test.cc async_test.cc binding_test.cc connection_test.cc fixture.cc wire_test.cc
  DEPS arrayd::client codec harness wire)
add_dependencies(client_test idle_client)
target_compile_definitions(client_test PRIVATE ARRAYD_IDLE_CLIENT="$<TARGET_FILE:idle_client>")
arrayd_device_tests(client_test LABELS concurrent)

add_test(NAME demo COMMAND arrayd_demo)
set_tests_properties(demo PROPERTIES ENVIRONMENT ARRAYD_ADDRESS=private TIMEOUT 300)
