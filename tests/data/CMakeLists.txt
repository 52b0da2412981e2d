gradgauge_test(data_files SOURCES files_test.cpp fetch_test.cpp LINKS gradgauge::data ZLIB::ZLIB Threads::Threads)
add_dependencies(data_files_test gradgauge)
gradgauge_test(data_sources SOURCES sources_test.cpp LINKS gradgauge::data cpu_test_device)
gradgauge_test(image_filters SOURCES filters_test.cpp LINKS hwy::hwy LABELS reference)
