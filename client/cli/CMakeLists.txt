find_package(CLI11 CONFIG REQUIRED)

add_executable(arrayctl
  main.cc arguments.cc
  # The commands.
  arrays.cc doctor.cc sessions.cc status.cc token.cc top.cc
  # What they ask, and how they show it.
  checks.cc daemon.cc json.cc progress.cc table.cc terminal.cc text.cc)
target_link_libraries(arrayctl PRIVATE arrayd::client admin_wire health_wire codec token
                      absl::cleanup absl::function_ref CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(arguments.cc PROPERTIES
  COMPILE_DEFINITIONS ARRAYD_VERSION="${PROJECT_VERSION}")
# The client library does all that takes time.
target_compile_options(arrayctl PRIVATE -O0)
