find_package(nlohmann_json 3 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS SSL)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)

# libbacktrace comes with g++. The rest of its header's folder is for that compiler alone.
find_library(ARRAYD_BACKTRACE libbacktrace.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
find_file(ARRAYD_BACKTRACE_HEADER backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
          PATH_SUFFIXES include REQUIRED)
configure_file(${ARRAYD_BACKTRACE_HEADER} backtrace/backtrace.h COPYONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
add_library(arrayd_client STATIC ${sources})
# Only the files whose job is to write their callers' arrays may write in place: see array/writes.h.
set(composing ${sources})
list(FILTER composing EXCLUDE REGEX "/(writes|placing|selection|subscript|ufunc_at)\\.cc$")
set_source_files_properties(${composing} PROPERTIES COMPILE_DEFINITIONS ARRAYD_COMPOSING)
set_property(SOURCE src/profile/symbols.cc PROPERTY INCLUDE_DIRECTORIES
             ${CMAKE_CURRENT_BINARY_DIR}/backtrace)
add_library(arrayd::client ALIAS arrayd_client)
target_include_directories(arrayd_client PUBLIC include)
target_compile_features(arrayd_client PUBLIC cxx_std_20)
target_link_libraries(arrayd_client PRIVATE codec local npy token absl::cleanup absl::function_ref Threads::Threads
                      nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::nghttp2
                      ${ARRAYD_BACKTRACE} ${CMAKE_DL_LIBS})

# What is installed: the same objects and all that they use of ours, as one library.
add_library(arrayd_shared SHARED $<TARGET_OBJECTS:arrayd_client>)
target_link_libraries(arrayd_shared PRIVATE arrayd_client)
target_compile_features(arrayd_shared PUBLIC cxx_std_20)
target_link_options(arrayd_shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(arrayd_shared PROPERTIES OUTPUT_NAME arrayd EXPORT_NAME client
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_executable(arrayd_demo examples/demo.cc)
target_link_libraries(arrayd_demo PRIVATE arrayd::client)
if(TARGET arrayd)
  add_dependencies(arrayd_demo arrayd)
endif()

add_subdirectory(cli)
add_subdirectory(python)
