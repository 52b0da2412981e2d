gradgauge_test(doctor SOURCES checks_test.cpp site_draft_test.cpp LINKS gradgauge::app program_support)
