set(pytest ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider)

# Each file is a test of its own, such as operations_metrics.cpu.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "operations_\\1" name ${file})
  arrayd_device_tests(${name} COMMAND ${pytest} ${file})
endforeach()
