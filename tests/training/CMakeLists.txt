# Built once, and linked with each device.
add_library(training_tests OBJECT trainer_test.cpp recovery_test.cpp)
target_link_libraries(training_tests PUBLIC test_support gradgauge::training)
add_library(horovod_tests OBJECT horovod_test.cpp)
target_link_libraries(horovod_tests PUBLIC test_support gradgauge::training)

gradgauge_test(training LINKS training_tests cpu_test_device RANKS 1 2 3)
gradgauge_test(horovod LINKS horovod_tests cpu_test_device LABELS reference RANKS 2 3)
gradgauge_test(steady_step SOURCES steady_step_test.cpp LINKS gradgauge::training cpu_test_device RANKS 2)
