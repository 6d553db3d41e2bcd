arrayd_library(server_session
  SOURCES answers.cc completions.cc computing.cc handles.cc idle_timer.cc interpreter.cc naming.cc
          saver.cc session.cc short_steps.cc snapshot.cc transferring.cc transfers.cc waiting.cc
  DEPS server_ops server_store absl::flat_hash_map spdlog::spdlog)
