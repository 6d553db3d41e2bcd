# A stand-in for cuBLAS; cublassim.h describes it. It lies beside the driver stand-in and is
# built with it, so that whatever finds the one finds the other.
add_library(cublassim MODULE cublassim.cc)
target_include_directories(cublassim PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cublassim PRIVATE cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(cublassim PRIVATE -O2)
set_target_properties(cublassim PROPERTIES
    PREFIX "" OUTPUT_NAME libcublas SUFFIX .so.13
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpusim)
add_custom_command(TARGET cublassim POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcublas.so.13
            ${PROJECT_BINARY_DIR}/gpusim/libcublas.so.12)
add_dependencies(gpusim cublassim)
