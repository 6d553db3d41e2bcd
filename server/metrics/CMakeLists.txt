find_package(prometheus-cpp CONFIG REQUIRED)
find_library(CIVETWEB_CPP civetweb-cpp REQUIRED)

arrayd_library(server_metrics SOURCES collector.cc endpoint.cc
  DEPS server_transport prometheus-cpp::pull ${CIVETWEB_CPP})
