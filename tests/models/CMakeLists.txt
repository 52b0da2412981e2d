add_library(model_test_support STATIC bound_model.cpp training_steps.cpp)
target_link_libraries(model_test_support PUBLIC test_support gradgauge::models)
# The checks pass over every weight of ResNet-50 a dozen times.
target_compile_options(model_test_support PRIVATE -O1)

gradgauge_test(models_reference SOURCES reference_test.cpp LINKS model_test_support cpu_test_device LABELS reference)
gradgauge_test(models SOURCES models_test.cpp LINKS model_test_support cpu_test_device)
