# cmake -DPROGRAMS=a;b [-DMODULE=extension] [-DSTRIP=program] -DBUNDLE=folder -P assemble.cmake

# The driver, NVRTC, cuBLAS and OpenBLAS are loaded at run time, so they are not found here.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAMS} MODULES ${MODULE}
     RESOLVED_DEPENDENCIES_VAR libraries)

function(carry library folder)
  cmake_path(GET library FILENAME soname)
  file(REAL_PATH ${library} real_file)
  file(MAKE_DIRECTORY ${BUNDLE}/${folder})
  file(COPY_FILE ${real_file} ${BUNDLE}/${folder}/${soname})
endfunction()

file(REMOVE_RECURSE ${BUNDLE})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/run.sh DESTINATION ${BUNDLE})
file(COPY ${PROGRAMS} DESTINATION ${BUNDLE}/bin)
if(STRIP)
  file(GLOB copies ${BUNDLE}/bin/*)
  execute_process(COMMAND ${STRIP} ${copies} COMMAND_ERROR_IS_FATAL ANY)
endif()

if(MODULE)
  set(root ${CMAKE_CURRENT_LIST_DIR}/../..)
  file(COPY ${root}/client/python/arrayd ${root}/tests/bench/workloads.py
            ${root}/tests/bench/reduced_workloads.py ${root}/tests/bench/libraries.py
            ${root}/tests/bundle/time_workloads.py
            ${root}/tests/bundle/check_exchange.py ${root}/tests/python/cuda_peer.py
       DESTINATION ${BUNDLE}/python PATTERN __pycache__ EXCLUDE)
  file(COPY ${MODULE} DESTINATION ${BUNDLE}/python/arrayd)
endif()

# glibc is kept apart, for a target whose own is older: a newer target's driver may need the newer.
foreach(library IN LISTS libraries)
  if(library MATCHES "/(ld-linux[^/]*|lib(c|m|mvec|dl|rt|pthread)\\.so[^/]*)$")
    carry(${library} glibc)
  else()
    carry(${library} lib)
  endif()
endforeach()

# The driver and NVRTC also ask for these parts, which must come from the same glibc as the rest.
list(FILTER libraries INCLUDE REGEX "/libc\\.so")
list(GET libraries 0 libc)
cmake_path(GET libc PARENT_PATH glibc_folder)
foreach(part libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1)
  carry(${glibc_folder}/${part} glibc)
endforeach()
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_FILE ${BUNDLE}/glibc/version
                COMMAND_ERROR_IS_FATAL ANY)
