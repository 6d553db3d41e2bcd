arrayd_library(server_schedule
  SOURCES notifier.cc queue.cc queues.cc
  DEPS server_memory Threads::Threads)
