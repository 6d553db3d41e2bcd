find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(arrayctl ${sources})
target_link_libraries(arrayctl PRIVATE arrayd::client admin_wire backup_wire health_wire codec token
                      absl::cleanup absl::function_ref CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(arguments.cc PROPERTIES
  COMPILE_DEFINITIONS ARRAYD_VERSION="${PROJECT_VERSION}")
# The client library does all that takes time.
target_compile_options(arrayctl PRIVATE -O0)
