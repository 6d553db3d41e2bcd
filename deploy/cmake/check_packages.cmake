# Stops with one message that names all the required packages that this system lacks.
function(arrayd_check_packages)
  set(list ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/packages.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(STRINGS ${list} rows REGEX "^[a-z].* required$")
  find_package(PkgConfig QUIET)

  set(missing "")
  foreach(row IN LISTS rows)
    string(REGEX MATCHALL "[^ ]+" words "${row}")
    list(POP_FRONT words package kind name)
    unset(found)
    if(kind STREQUAL "program")
      find_program(found ${name} NO_CACHE)
    elseif(PKG_CONFIG_FOUND)
      # pkg_check_modules would take many seconds over gRPC's dependencies.
      pkg_get_variable(found ${name} pcfiledir)
    endif()
    if(NOT found)
      string(APPEND missing " ${package}")
    endif()
  endforeach()

  if(missing)
    message(FATAL_ERROR "arrayd needs packages that this system lacks. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install${missing}\n"
                        "Elsewhere, install their equivalents.")
  endif()
endfunction()

arrayd_check_packages()
