pkg_check_modules(highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)
pkg_check_modules(vqsort REQUIRED IMPORTED_TARGET GLOBAL libhwy-contrib)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET GLOBAL sleef)
pkg_check_modules(xbyak REQUIRED IMPORTED_TARGET GLOBAL xbyak)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
# Only x86-64 compiles kernels to machine code.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(FILTER sources EXCLUDE REGEX "_x86.cc$")
endif()
arrayd_library(kernels_cpu
  SOURCES ${sources}
  DEPS draws kernels absl::flat_hash_map absl::function_ref fmt::fmt PkgConfig::highway PkgConfig::sleef
       PkgConfig::vqsort PkgConfig::xbyak spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})

# LAPACK must find the functions that linalg/supplied_*.cc put in a program. Nothing else asks for
# those of supplied_stages.cc.
file(CONFIGURE OUTPUT supplied_blas.list CONTENT "{ ${supplied_blas}; };\n")
target_link_options(kernels_cpu INTERFACE
  LINKER:--dynamic-list=${CMAKE_CURRENT_BINARY_DIR}/supplied_blas.list
  LINKER:--undefined=dsterf_)

# Each target costs build time. That leaves the baseline, AVX2 and AVX-512 on x86, and NEON on Arm.
target_compile_definitions(kernels_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# A floating-point flag that is raised needlessly changes no value, and avoiding that stops a loop
# with a choice in it from being vectorised.
set(loop_options -fno-trapping-math)
if(NOT ARRAYD_SANITIZE)
  list(APPEND loop_options -O3)
endif()
file(GLOB loops CONFIGURE_DEPENDS */*_loops.cc routines/run_scan.cc)
list(FILTER loops EXCLUDE REGEX "/scalar_loops.cc$")
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS "${loop_options}")
# g++ would fold a sampler's clamps into branches, and could then not vectorise its loop.
set_property(SOURCE loops/draw_loops.cc APPEND PROPERTY COMPILE_OPTIONS
             $<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre>)
