arrayd_test_program(proto_test
  SOURCES address_test.cc codec_test.cc direct_test.cc infer_test.cc layout_test.cc layouts.cc
          scalar_test.cc views_test.cc
  DEPS codec)
add_test(NAME proto COMMAND proto_test)
