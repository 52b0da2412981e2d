# Tests spend their time in the product's code, so their own is built for a quick compile.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

# Lets Open MPI run as root and with more ranks than cores. Other MPI libraries ignore these.
set(mpi_test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader)
# MPI libraries leak by design, and the memory that a test refuses to allocate must be refused, not fatal.
list(APPEND mpi_test_environment ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1)

add_subdirectory(support)

# gradgauge_test(NAME SOURCES file... [LINKS lib...] [LABELS label...] [RANKS n... | REPLICAS n...] [TIMEOUT seconds])
# One GoogleTest program, NAME_test. With RANKS it runs under mpiexec, once for each count; with REPLICAS, on threads.
# All but those named *_program, which only launch the program, are unit tests, and make up the target unit_tests.
add_custom_target(unit_tests)
function(gradgauge_test name)
  cmake_parse_arguments(ARG "" "TIMEOUT" "SOURCES;LINKS;LABELS;RANKS;REPLICAS" ${ARGN})
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 300)
  endif()
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_support ${ARG_LINKS})
  if(NOT name MATCHES "_program$")
    list(APPEND ARG_LABELS unit)
    add_dependencies(unit_tests ${name}_test)
  endif()
  if(ARG_RANKS)
    target_link_libraries(${name}_test PRIVATE mpi_test_main)
    foreach(ranks ${ARG_RANKS})
      add_test(NAME ${name}.${ranks}-ranks
        COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}_test>)
      list(APPEND tests ${name}.${ranks}-ranks)
    endforeach()
  elseif(ARG_REPLICAS)
    target_link_libraries(${name}_test PRIVATE thread_test_main)
    foreach(replicas ${ARG_REPLICAS})
      add_test(NAME ${name}.${replicas}-replicas COMMAND ${name}_test ${replicas})
      list(APPEND tests ${name}.${replicas}-replicas)
    endforeach()
  else()
    target_link_libraries(${name}_test PRIVATE GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name}_test)
    set(tests ${name})
  endif()
  set_tests_properties(${tests} PROPERTIES
    TIMEOUT ${ARG_TIMEOUT} LABELS "${ARG_LABELS}" ENVIRONMENT "${mpi_test_environment}")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER suites EXCLUDE REGEX "/support/CMakeLists.txt$")
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
