find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

arrayd_library(token SOURCES pem.cc token.cc DEPS model absl::cleanup OpenSSL::Crypto)
