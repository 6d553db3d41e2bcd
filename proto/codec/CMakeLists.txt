arrayd_library(codec
  SOURCES completion.cc decode.cc direct_decode.cc direct_encode.cc encode.cc envelope.cc
          function.cc grpc_status.cc profile.cc signature.cc
  DEPS ir kernel_wire profile_wire)
