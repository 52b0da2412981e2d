add_library(threaded_test_device STATIC threaded_test_device.cpp)
target_link_libraries(threaded_test_device PUBLIC gradgauge::kernels)

# Built once, and linked with each device.
add_library(math_tests OBJECT math_fixture.cpp convolution_test.cpp math_test.cpp click_math_test.cpp)
target_link_libraries(math_tests PUBLIC test_support)

gradgauge_test(math LINKS math_tests cpu_test_device)
gradgauge_test(math_threads SOURCES cpu_math_test.cpp LINKS math_tests threaded_test_device)
