arrayd_library(server_ops SOURCES elementwise.cc indexing.cc products.cc reductions.cc
               DEPS server_engine)
