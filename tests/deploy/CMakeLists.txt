set(pytest ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider)

foreach(topic config manifests unit)
  add_test(NAME deploy.${topic} COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(deploy.${topic} PROPERTIES TIMEOUT 300)
endforeach()

arrayd_device_tests(deploy.service COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_service.py)

add_test(NAME deploy.image COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_image.py)
set_tests_properties(deploy.image PROPERTIES LABELS packages RUN_SERIAL ON TIMEOUT 3600)
