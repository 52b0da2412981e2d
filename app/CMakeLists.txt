gradgauge_library(app
  PUBLIC gradgauge::training gradgauge::benchmarks gradgauge::analysis gradgauge::slurm
  PRIVATE CLI11::CLI11 yaml-cpp::yaml-cpp nlohmann_json::nlohmann_json)
# Nothing here is timed, and the parsers are slow to optimise.
target_compile_options(gradgauge_app PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(gradgauge_app PRIVATE
  COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" TENSOR_LISTS="${PROJECT_SOURCE_DIR}/configs/tensors")

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(gradgauge_version BYPRODUCTS ${version_source}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${version_source}
          "-DLIBRARIES=${GRADGAUGE_SMALL_LIBRARIES}" -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake VERBATIM)
add_dependencies(gradgauge_app gradgauge_version)
target_sources(gradgauge_app PRIVATE ${version_source})
set_source_files_properties(${version_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # changes with each commit

# Programs with another back end, or with none, link the same main.
add_library(gradgauge_main OBJECT main.cpp)
target_link_libraries(gradgauge_main PUBLIC gradgauge::app)

add_executable(gradgauge)
target_link_libraries(gradgauge PRIVATE gradgauge_main ${GRADGAUGE_GPU_BACK_END})
set_target_properties(gradgauge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
