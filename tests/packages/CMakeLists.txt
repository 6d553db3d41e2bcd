function(package_test topic)
  add_test(NAME packages.${topic} COMMAND ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider
           ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(packages.${topic} PROPERTIES ${ARGN}
    ENVIRONMENT "PYTHONDONTWRITEBYTECODE=1;ARRAYD_TEST_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

package_test(install TIMEOUT 300)
package_test(deb LABELS packages TIMEOUT 1200)
package_test(wheel LABELS packages TIMEOUT 1800)
package_test(checkout LABELS packages RUN_SERIAL ON TIMEOUT 10800)
