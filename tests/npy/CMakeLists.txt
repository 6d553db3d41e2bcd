arrayd_test_program(npy_test SOURCES npy_test.cc DEPS arrayd::client harness npy)
arrayd_device_tests(npy_test)
