arrayd_library(server_ops SOURCES elementwise.cc indexing.cc reductions.cc DEPS server_engine)
