gradgauge_test(bench_cases SOURCES cases_test.cpp pairing_test.cpp LINKS gradgauge::app)
