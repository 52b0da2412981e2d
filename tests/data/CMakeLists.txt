gradgauge_test(data_files SOURCES files_test.cpp fetch_test.cpp LINKS gradgauge::data ZLIB::ZLIB Threads::Threads)
add_dependencies(data_files_test gradgauge)

# Built once, and linked with each device.
add_library(data_source_tests OBJECT sources_test.cpp)
target_link_libraries(data_source_tests PUBLIC test_support gradgauge::data)
gradgauge_test(data_sources LINKS data_source_tests cpu_test_device)

gradgauge_test(image_filters SOURCES filters_test.cpp LINKS hwy::hwy LABELS reference)
gradgauge_test(data_service SOURCES service_test.cpp LINKS gradgauge::data RANKS 2 4)

# Built once, and linked with each device.
add_library(click_source_tests OBJECT click_sources_test.cpp)
target_link_libraries(click_source_tests PUBLIC test_support gradgauge::data)

gradgauge_test(clicks SOURCES click_files_test.cpp LINKS click_source_tests cpu_test_device HDF5::HDF5)
add_dependencies(clicks_test gradgauge)
gradgauge_test(ranking SOURCES ranking_test.cpp LINKS gradgauge::data LABELS reference)
