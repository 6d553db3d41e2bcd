arrayd_library(codec
  SOURCES completion.cc decode.cc direct_decode.cc direct_encode.cc encode.cc envelope.cc
          grpc_status.cc signature.cc
  DEPS model wire)
