arrayd_library(server_session
  SOURCES completions.cc computing.cc copies.cc evaluator.cc handles.cc idle_timer.cc indexing.cc
          interpreter.cc launcher.cc launching_bands.cc mapping.cc naming.cc reductions.cc routines.cc session.cc sorting.cc
          transferring.cc transfers.cc waiting.cc
  DEPS server_plan server_schedule server_store server_tenant absl::flat_hash_map spdlog::spdlog)
