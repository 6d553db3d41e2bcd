# cmake -DPROGRAMS=a;b -DSCRIPT=run.sh -DBUNDLE=folder -P assemble.cmake

# glibc is left to the target, whose driver is built against its own. The driver and NVRTC are
# loaded at run time, so they are not found here.
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${PROGRAMS}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread)\\.so")

file(REMOVE_RECURSE ${BUNDLE})
file(COPY ${SCRIPT} DESTINATION ${BUNDLE})
file(COPY ${PROGRAMS} DESTINATION ${BUNDLE}/bin)
file(MAKE_DIRECTORY ${BUNDLE}/lib)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME soname)
  file(REAL_PATH ${library} real_file)
  file(COPY_FILE ${real_file} ${BUNDLE}/lib/${soname})
endforeach()
