arrayd_test_program(ops_test
  SOURCES elementwise_test.cc fusion_test.cc known_faults_test.cc ops_fixture.cc random_program.cc
          reduce_test.cc routines_test.cc shape_test.cc twin.cc
  DEPS arrayd_client harness reference)
arrayd_device_tests(ops_test SHARDS 2)
