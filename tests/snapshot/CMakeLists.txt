gradgauge_test(snapshot SOURCES snapshot_test.cpp)
gradgauge_test(keras_layout SOURCES keras_layout_test.cpp LABELS reference)
