arrayd_library(npy SOURCES header.cc DEPS model)
