file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_test_program(ops_test SOURCES ${sources} DEPS arrayd_client harness reference)
arrayd_device_tests(ops_test SHARDS 2)
