gradgauge_test(compare SOURCES ../analysis/made_runs.cpp comparison_test.cpp export_test.cpp
  LINKS gradgauge::analysis program_support)
