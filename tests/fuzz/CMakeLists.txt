# CTest gives each fuzzer a short run from a fixed seed. For a long one: fuzz_idx -dict=examples.dict -max_total_time=600
if(NOT GRADGAUGE_FUZZERS)
  return()
endif()

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PUBLIC gradgauge::core)

function(gradgauge_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry ${ARGN})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(unit_tests fuzz_${name})
  add_test(NAME fuzz.${name}
    COMMAND fuzz_${name} -dict=${CMAKE_CURRENT_SOURCE_DIR}/examples.dict -seed=1 -runs=10000 -max_len=256 -verbosity=0)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

gradgauge_fuzzer(idx gradgauge::data ZLIB::ZLIB)
gradgauge_fuzzer(sizes)
gradgauge_fuzzer(tensor_patterns gradgauge::benchmarks)
gradgauge_fuzzer(injections gradgauge::training)
gradgauge_fuzzer(slurm_lists gradgauge::slurm)
