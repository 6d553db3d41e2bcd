foreach(topic config manifests unit)
  add_test(NAME deploy.${topic} COMMAND ${ARRAYD_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(deploy.${topic} PROPERTIES TIMEOUT 300)
endforeach()

arrayd_device_tests(deploy.service COMMAND ${ARRAYD_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_service.py)

add_test(NAME deploy.image COMMAND ${ARRAYD_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_image.py)
set_tests_properties(deploy.image PROPERTIES LABELS packages RUN_SERIAL ON TIMEOUT 3600)
