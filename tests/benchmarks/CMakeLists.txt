gradgauge_test(bench_cases SOURCES cases_test.cpp LINKS gradgauge::app)
