arrayd_library(server_memory
  SOURCES account.cc block.cc moving.cc named_buffer.cc patience.cc places.cc pool.cc room.cc
          slabs.cc spares.cc
  DEPS kernels absl::flat_hash_map)
