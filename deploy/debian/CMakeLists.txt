# The .deb, which `cpack` makes from a build: all that `cmake --install` gives, and the service.
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ../arrayd.conf DESTINATION /etc/arrayd ${service})
install(FILES ../systemd/arrayd.service DESTINATION lib/systemd/system ${service})
install(FILES ../systemd/arrayd.sysusers DESTINATION lib/sysusers.d RENAME arrayd.conf ${service})

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL programs client docs service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# Whoever makes the package, by the variables that Debian's own tools read.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "None (built from source)")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "The daemon and its systemd service, arrayctl, and the C++ client library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Beside what the programs link: OpenBLAS is loaded at run time, and postinst makes the user.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libopenblas0-pthread | libopenblas0, systemd-standalone-sysusers | systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
