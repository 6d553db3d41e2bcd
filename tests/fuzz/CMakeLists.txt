# With ARRAYD_FUZZ the targets run under libFuzzer. Otherwise each replays its corpus, as a test.
arrayd_library(fuzz_main SOURCES libfuzzer.cc ../harness/temp_folder.cc DEPS model)
if(NOT ARRAYD_FUZZ)
  target_sources(fuzz_main PRIVATE replay.cc)
endif()

# fuzz_target(name SOURCES ... DEPS ...): the program fuzz_NAME.
function(fuzz_target name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  set(program fuzz_${name})
  add_executable(${program} ${name}_target.cc ${arg_SOURCES})
  target_link_libraries(${program} PRIVATE ${arg_DEPS} fuzz_main)
  if(ARRAYD_FUZZ)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    # Their own branches are nothing to explore.
    target_compile_options(${program} PRIVATE -fno-sanitize=fuzzer-no-link)
  else()
    target_compile_options(${program} PRIVATE -O0)
    set_target_properties(${program} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    set_tests_properties(${program} PROPERTIES TIMEOUT 600)
  endif()
endfunction()

fuzz_target(npy DEPS npy)
fuzz_target(request DEPS codec)
fuzz_target(record DEPS server_store)

set(transport server_transport)
set(patience 120000)
if(ARRAYD_FUZZ)
  # Only the part that is fuzzed, since gRPC's services take long to compile.
  set(transport fuzzed_transport)
  set(sources batches.cc carrier.cc closer.cc link.cc registry.cc side_socket.cc)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/server/transport/)
  arrayd_library(${transport} SOURCES ${sources} DEPS server_auth server_session codec local)
  set(patience 200)
endif()
fuzz_target(side_socket DEPS ${transport} kernels_cpu)
fuzz_target(message_ring DEPS ${transport})
fuzz_target(batch SOURCES batch_mutator.cc DEPS ${transport} kernels_cpu)
target_compile_definitions(fuzz_batch PRIVATE ARRAYD_FUZZ_PATIENCE_MILLISECONDS=${patience})
