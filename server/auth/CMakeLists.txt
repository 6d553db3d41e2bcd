arrayd_library(server_auth
  SOURCES authenticator.cc calls.cc certificates.cc tickets.cc
  DEPS server_tenant token PkgConfig::grpc)
