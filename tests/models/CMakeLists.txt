add_library(model_test_support STATIC bound_model.cpp training_steps.cpp)
target_link_libraries(model_test_support PUBLIC test_support gradgauge::models gradgauge::data)
# The checks pass over every weight of ResNet-50 a dozen times.
target_compile_options(model_test_support PRIVATE -O1)

# Built once, and linked with each device.
add_library(model_tests OBJECT models_test.cpp wide_deep_test.cpp)
target_link_libraries(model_tests PUBLIC model_test_support)
add_library(model_reference_tests OBJECT reference_test.cpp)
target_link_libraries(model_reference_tests PUBLIC model_test_support)

gradgauge_test(models LINKS model_tests cpu_test_device)
gradgauge_test(models_reference LINKS model_reference_tests cpu_test_device LABELS reference)
gradgauge_test(models_reference_threads LINKS model_reference_tests threaded_test_device LABELS reference)
gradgauge_test(models_reference_avx2 LINKS model_reference_tests avx2_test_device LABELS reference)
gradgauge_test(models_reference_blas LINKS model_reference_tests blas_test_device LABELS reference)
