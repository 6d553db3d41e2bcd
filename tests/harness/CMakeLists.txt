arrayd_library(harness
  SOURCES child_process.cc daemon.cc temp_folder.cc
  DEPS GTest::gtest)
target_compile_options(harness PRIVATE -O0)
target_compile_definitions(harness PRIVATE
  ARRAYD_DAEMON_PROGRAM="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/arrayd")
if(TARGET arrayd)
  add_dependencies(harness arrayd)
endif()
