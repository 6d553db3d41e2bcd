find_package(Protobuf REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Generated code must match its runtime exactly, so it is never committed.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# proto_library(name SERVICE_FILE MESSAGE_FILE...)
function(proto_library name service)
  set(protos ${ARGN} ${service})
  list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb.cc" OUTPUT_VARIABLE sources)
  string(REPLACE ".proto" ".grpc.pb.cc" stubs ${service})
  list(APPEND sources ${generated}/${stubs})
  list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${sources} ${headers}
    COMMAND protobuf::protoc -I . --cpp_out=${generated} ${protos}
    COMMAND protobuf::protoc -I . --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
            ${service}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${protos})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf PkgConfig::grpc)
endfunction()

proto_library(wire arrayd/v1/service.proto arrayd/v1/array.proto arrayd/v1/operation.proto)
proto_library(kernel_wire arrayd/v1/kernel.proto)
target_link_libraries(kernel_wire PUBLIC wire)
proto_library(profile_wire arrayd/v1/profile.proto)
proto_library(admin_wire arrayd/v1/admin.proto)
target_link_libraries(admin_wire PUBLIC wire)
proto_library(backup_wire arrayd/v1/backup.proto)
proto_library(health_wire grpc/health/v1/health.proto)

add_subdirectory(model)
add_subdirectory(scalar)
add_subdirectory(ir)
add_subdirectory(codec)
add_subdirectory(local)
add_subdirectory(npy)
add_subdirectory(token)
