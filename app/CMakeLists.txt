gradgauge_library(app PUBLIC gradgauge::store PRIVATE CLI11::CLI11 yaml-cpp::yaml-cpp nlohmann_json::nlohmann_json)
foreach(folder collectives models data training benchmarks analysis slurm)
  if(TARGET gradgauge::${folder})
    target_link_libraries(gradgauge_app PUBLIC gradgauge::${folder})
  endif()
endforeach()
# Nothing here is timed, and the parsers are slow to optimise.
target_compile_options(gradgauge_app PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(gradgauge main.cpp)
target_link_libraries(gradgauge PRIVATE gradgauge::app)
set_target_properties(gradgauge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
