# One 4-node Slurm serves all these tests. Its folder must have a short name, and is this build's own.
string(MD5 build_id ${PROJECT_BINARY_DIR})
string(SUBSTRING ${build_id} 0 12 build_id)
set(testbed ${PROJECT_SOURCE_DIR}/slurm/testbed)

add_executable(testbed_test testbed_test.cpp elastic_test.cpp)
target_link_libraries(testbed_test PRIVATE test_support ZLIB::ZLIB GTest::gtest_main)
target_compile_definitions(testbed_test PRIVATE COLLECTIVES_TEST="$<TARGET_FILE:collectives_test>"
  FAULTS="$<TARGET_FILE:faults>")
add_dependencies(testbed_test gradgauge collectives_test faults)

# 'down' first clears what an interrupted run has left.
add_test(NAME testbed.up COMMAND sh -c "\"$0\" down && \"$0\" up 4" ${testbed})
add_test(NAME testbed.down COMMAND ${testbed} down)
set_tests_properties(testbed.up PROPERTIES FIXTURES_SETUP testbed SKIP_RETURN_CODE 77)
set_tests_properties(testbed.down PROPERTIES FIXTURES_CLEANUP testbed)
set(tests testbed.up testbed.down)

# Open MPI 4.1 crashes inside MPI_Init in about one of 300 launches across nodes, and these suites make dozens. So one
# that fails is run once more, on a new cluster.
set(with_second_try [["$0" "$1" || (echo 'Trying once more' && "$2" down && "$2" up 4 && "$0" "$1")]])
foreach(suite Campaign Scripts Launch Layouts Service Faults)
  string(TOLOWER testbed.${suite} name)
  add_test(NAME ${name} COMMAND sh -c ${with_second_try} $<TARGET_FILE:testbed_test> --gtest_filter=${suite}.* ${testbed})
  set_tests_properties(${name} PROPERTIES
    FIXTURES_REQUIRED testbed RESOURCE_LOCK testbed SKIP_REGULAR_EXPRESSION "testbed: cannot run here")
  list(APPEND tests ${name})
endforeach()
set_tests_properties(${tests} PROPERTIES
  TIMEOUT 900 LABELS testbed ENVIRONMENT TESTBED_DIR=/tmp/gradgauge-testbed-${build_id})
