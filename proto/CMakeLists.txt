find_package(Protobuf REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Generated code must match its runtime exactly, so it is never committed.
set(protos arrayd/v1/array.proto arrayd/v1/operation.proto arrayd/v1/service.proto)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(APPEND sources ${generated}/arrayd/v1/service.grpc.pb.cc)
list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I . --cpp_out=${generated} ${protos}
  COMMAND protobuf::protoc -I . --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
          arrayd/v1/service.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos})

add_library(wire STATIC ${sources})
target_include_directories(wire SYSTEM PUBLIC ${generated})
target_link_libraries(wire PUBLIC protobuf::libprotobuf PkgConfig::grpc)

add_subdirectory(model)
add_subdirectory(codec)
add_subdirectory(npy)
