gradgauge_test(plan SOURCES plan_test.cpp LINKS gradgauge::collectives)
gradgauge_test(collectives SOURCES contract_test.cpp property_test.cpp LINKS cpu_test_device RANKS 1 2 3 4 5)
