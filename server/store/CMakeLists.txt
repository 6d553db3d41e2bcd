arrayd_library(server_store SOURCES file_lock.cc state_directory.cc DEPS model)
