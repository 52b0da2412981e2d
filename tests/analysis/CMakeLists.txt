gradgauge_test(analysis SOURCES made_runs.cpp summary_test.cpp study_test.cpp feeding_test.cpp report_command_test.cpp
  answers_test.cpp slow_nodes_test.cpp prediction_test.cpp simulated_network.cpp
  LINKS gradgauge::analysis)
add_dependencies(analysis_test gradgauge)
