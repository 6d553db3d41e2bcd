arrayd_library(server_plan
  SOURCES border.cc effort.cc iteration.cc node.cc orphans.cc pipeline.cc planner.cc recipes.cc slices.cc
          transposition.cc watch_list.cc
  DEPS kernels absl::flat_hash_map absl::flat_hash_set)
