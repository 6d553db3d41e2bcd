file(GLOB composed CONFIGURE_DEPENDS src/ops/*.cc)
add_library(arrayd_client STATIC
  src/access.cc
  src/arguments.cc
  src/array.cc
  src/batch_builder.cc
  src/callback_thread.cc
  src/calls.cc
  src/channel.cc
  src/connection.cc
  src/connection_lifetime.cc
  src/dtype.cc
  src/errors.cc
  src/files.cc
  src/fork.cc
  src/functions.cc
  src/message.cc
  src/npy.cc
  ${composed}
  src/poller.cc
  src/private_daemon.cc
  src/session.cc
  src/stream.cc
  src/transfers.cc)
add_library(arrayd::client ALIAS arrayd_client)
target_include_directories(arrayd_client PUBLIC include)
target_compile_features(arrayd_client PUBLIC cxx_std_20)
target_link_libraries(arrayd_client PRIVATE codec npy absl::cleanup absl::function_ref Threads::Threads)

add_executable(arrayd_demo examples/demo.cc)
target_link_libraries(arrayd_demo PRIVATE arrayd::client)
if(TARGET arrayd)
  add_dependencies(arrayd_demo arrayd)
endif()

add_subdirectory(python)
