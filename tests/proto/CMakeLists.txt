arrayd_test_program(proto_test
  SOURCES address_test.cc codec_test.cc direct_test.cc envelope_test.cc function_test.cc
          infer_test.cc layout_test.cc layouts.cc message_ring_test.cc profile_test.cc
          scalar_test.cc views_test.cc
  DEPS codec function_harness local)
add_test(NAME proto COMMAND proto_test)
