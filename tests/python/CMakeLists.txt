arrayd_device_tests(python_test SHARDS 2 COMMAND
  ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1
  PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/bench
  ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
