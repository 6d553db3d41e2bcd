pkg_check_modules(highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)
pkg_check_modules(vqsort REQUIRED IMPORTED_TARGET GLOBAL libhwy-contrib)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET GLOBAL sleef)

set(loops cast_loops.cc chain_loops.cc division_loops.cc float_product_loops.cc fold_loops.cc
          math_loops.cc move_loops.cc product_loops.cc run_scan.cc sort_loops.cc vector_loops.cc)
arrayd_library(kernels_cpu
  SOURCES ${loops} accumulator.cc blas.cc cpu_device.cc cpu_stream.cc evaluator.cc kernel.cc
          machine.cc passes.cc run_bands.cc run_binning.cc run_elementwise.cc run_fold.cc
          run_indexing.cc run_masks.cc run_matmul.cc run_sort.cc scalar_loops.cc schedule.cc
          scratch.cc shared_memory.cc thread_pool.cc tiling.cc window.cc
  DEPS kernels absl::function_ref fmt::fmt PkgConfig::highway PkgConfig::sleef PkgConfig::vqsort
       spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})

# Each target costs build time. That leaves the baseline, AVX2 and AVX-512 on x86, and NEON on Arm.
target_compile_definitions(kernels_cpu PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# Nothing reads floating-point flags, and keeping them exact stops a loop with a choice in it from
# being vectorised. No value changes.
set(loop_options -fno-trapping-math)
if(NOT ARRAYD_SANITIZE)
  list(APPEND loop_options -O3)
endif()
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS "${loop_options}")
