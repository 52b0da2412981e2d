gradgauge_test(formats SOURCES run_v1_test.cpp snapshot_v1_test.cpp LINKS gradgauge::training REPLICAS 1)
