# What `cmake --install` puts under its prefix, in the components `programs`, `client` and `docs`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(programs arrayd arrayctl)
install(TARGETS ${programs} COMPONENT programs)

install(TARGETS arrayd_shared EXPORT arrayd COMPONENT client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY client/include/arrayd proto/arrayd TYPE INCLUDE COMPONENT client)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/arrayd)
install(EXPORT arrayd NAMESPACE arrayd:: FILE arrayd-config.cmake DESTINATION ${config_folder}
        COMPONENT client)
write_basic_package_version_file(arrayd-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/arrayd-config-version.cmake DESTINATION ${config_folder}
        COMPONENT client)

# Its paths are relative, because the prefix may be chosen after configuring.
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(deploy/cmake/arrayd.pc.in arrayd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/arrayd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT client)

install(DIRECTORY docs/ TYPE DOC COMPONENT docs)
install(FILES deploy/prometheus/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/arrayd COMPONENT docs)

# A wheel's compiled files, which are installed only when asked for by name.
if(TARGET arrayd_python)
  install(TARGETS arrayd_python ${programs} DESTINATION arrayd COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES ${PROJECT_BINARY_DIR}/python/arrayd/_core.pyi DESTINATION arrayd COMPONENT python
          EXCLUDE_FROM_ALL)
endif()
