add_compile_definitions(ARRAYD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

arrayd_test_program(server_unit_test
  SOURCES planner_test.cc pool_test.cc state_directory_test.cc
  DEPS server_memory server_plan server_store harness)
add_test(NAME server_unit_test COMMAND server_unit_test)

arrayd_library(wire_client SOURCES wire_client.cc DEPS wire health_wire harness GTest::gtest)
target_compile_options(wire_client PRIVATE -O0)

add_executable(busy_client busy_client.cc)
target_link_libraries(busy_client PRIVATE arrayd::client)
set_target_properties(busy_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

arrayd_test_program(server_test
  SOURCES lifecycle_test.cc memory_test.cc protocol_test.cc side_socket_test.cc
  DEPS local wire_client)
target_compile_definitions(server_test PRIVATE ARRAYD_BUSY_CLIENT="$<TARGET_FILE:busy_client>")
add_dependencies(server_test arrayd busy_client)
arrayd_device_tests(server_test LABELS concurrent)

# A real GPU cannot be made to fault on demand, so these run over the stand-in wherever they are.
arrayd_test_program(device_fault_test SOURCES device_fault_test.cc DEPS arrayd::client wire_client)
add_dependencies(device_fault_test arrayd)
add_test(NAME device_fault_test COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:device_fault_test>)
set_tests_properties(device_fault_test PROPERTIES
  LABELS "cuda;concurrent" TIMEOUT 600 SKIP_RETURN_CODE 77)

# These need two GPUs.
arrayd_test_program(wire_places_test SOURCES places_test.cc DEPS wire_client fmt::fmt)
add_dependencies(wire_places_test arrayd)
add_test(NAME wire_places_test COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:wire_places_test>)
set_tests_properties(wire_places_test PROPERTIES
  LABELS "cuda;concurrent" TIMEOUT 600 SKIP_RETURN_CODE 77
  ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})

arrayd_test_program(planted_race SOURCES planted_race.cc DEPS wire_client)
if(ARRAYD_SANITIZE STREQUAL "thread")
  add_test(NAME planted_race_is_caught COMMAND planted_race)
  set_tests_properties(planted_race_is_caught PROPERTIES
    LABELS concurrent TIMEOUT 60 PASS_REGULAR_EXPRESSION "data race.*#0 [^\n]*planted_race.cc")
else()
  set_target_properties(planted_race PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
