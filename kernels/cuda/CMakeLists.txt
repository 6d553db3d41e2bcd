if(NOT TARGET cuda_headers)
  arrayd_library(kernels_cuda SOURCES unavailable.cc DEPS kernels)
  return()
endif()

# Kept known to the linter where it is not needed.
arrayd_library(kernels_cuda_unavailable SOURCES unavailable.cc DEPS kernels)
set_target_properties(kernels_cuda_unavailable PROPERTIES EXCLUDE_FROM_ALL ON)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/scalar/*.h skeleton/*)
add_custom_command(
  OUTPUT embedded_headers.cc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded}"
          -DOUTPUT=embedded_headers.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${embedded} embed.cmake
  VERBATIM)

arrayd_library(kernels_cuda
  SOURCES
    # From a program or routine to launches and source, without the driver.
    fold_order.cc fold_plan.cc launch_plan.cc map_plan.cc routine_plan.cc scan_plan.cc signature.cc
    sort_plan.cc source.cc space.cc variant.cc
    # From source to loaded kernels.
    compiler.cc digest.cc disk_cache.cc kernel_cache.cc kernel_library.cc toolkit.cc
    ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc
    # The device.
    blas.cc context.cc cuda_device.cc driver.cc event_pool.cc gate.cc pacer.cc shared_memory.cc
    probe.cc staging_pool.cc stream.cc
  DEPS kernels cuda_headers absl::cleanup absl::function_ref absl::int128 fmt::fmt spdlog::spdlog
       OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
