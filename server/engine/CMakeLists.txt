arrayd_library(server_engine
  SOURCES copies.cc doubts.cc engine.cc errands.cc evaluator.cc launcher.cc recorder.cc scratch.cc
          short_path.cc short_routines.cc step.cc versions.cc writer.cc
  DEPS server_plan server_schedule server_tenant absl::cleanup absl::flat_hash_map spdlog::spdlog)
