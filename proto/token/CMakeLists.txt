find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

arrayd_library(token SOURCES certificate.cc pem.cc token.cc
  DEPS model absl::cleanup OpenSSL::Crypto)
