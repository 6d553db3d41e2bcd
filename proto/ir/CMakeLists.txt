file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_library(ir SOURCES ${sources} DEPS model absl::strings)
