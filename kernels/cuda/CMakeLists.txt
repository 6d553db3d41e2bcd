if(NOT TARGET cuda_headers)
  arrayd_library(kernels_cuda SOURCES unavailable.cc DEPS kernels)
  return()
endif()

# Kept known to the linter where it is not needed.
arrayd_library(kernels_cuda_unavailable SOURCES unavailable.cc DEPS kernels)
set_target_properties(kernels_cuda_unavailable PROPERTIES EXCLUDE_FROM_ALL ON)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/scalar/*.h skeleton/*)
add_custom_command(
  OUTPUT embedded_headers.cc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}"
          -DOUTPUT=embedded_headers.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/compiler/embed.cmake
  DEPENDS ${embedded} compiler/embed.cmake
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
arrayd_library(kernels_cuda
  SOURCES cuda_device.cc probe.cc ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc
  DEPS kernels cuda_headers absl::cleanup absl::function_ref absl::int128 fmt::fmt spdlog::spdlog
       OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
