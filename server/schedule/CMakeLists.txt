arrayd_library(server_schedule
  SOURCES notifier.cc precedence.cc queue.cc queues.cc
  DEPS server_memory Threads::Threads)
