find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Protobuf REQUIRED)

add_custom_command(
  OUTPUT record.pb.cc record.pb.h
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} record.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS record.proto)
add_library(record_fields STATIC record.pb.cc)
target_include_directories(record_fields SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(record_fields PUBLIC protobuf::libprotobuf)

arrayd_library(server_store
  SOURCES archive.cc catalog.cc file.cc file_lock.cc holders.cc npy_file.cc record.cc state_directory.cc
  DEPS model npy record_fields server_tenant absl::cleanup OpenSSL::Crypto spdlog::spdlog)
