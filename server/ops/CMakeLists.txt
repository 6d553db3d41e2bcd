file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_library(server_ops SOURCES ${sources} DEPS server_engine)
