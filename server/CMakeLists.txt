find_package(nlohmann_json CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

add_subdirectory(memory)
add_subdirectory(plan)
add_subdirectory(schedule)
add_subdirectory(tenant)
add_subdirectory(auth)
add_subdirectory(engine)
add_subdirectory(ops)
add_subdirectory(session)
add_subdirectory(store)
add_subdirectory(transport)
add_subdirectory(metrics)

add_executable(arrayd config_file.cc devices.cc logging.cc main.cc options.cc reloader.cc
               service_manager.cc stop_deadline.cc tenant_settings.cc trimming.cc)
target_link_libraries(arrayd PRIVATE nlohmann_json::nlohmann_json server_metrics server_transport server_store kernels_cpu kernels_cuda CLI11::CLI11
                      PkgConfig::re2)
# CLI11 is large and runs once.
set_source_files_properties(config_file.cc options.cc PROPERTIES COMPILE_OPTIONS -O0)
