arrayd_library(codec
  SOURCES completion.cc decode.cc encode.cc grpc_status.cc signature.cc
  DEPS model wire)
