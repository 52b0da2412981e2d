gradgauge_library(slurm PUBLIC gradgauge::store)
# Nothing here is timed.
target_compile_options(gradgauge_slurm PRIVATE $<$<CONFIG:Release>:-O1>)

# Each of these scripts below its first paragraph, as a string literal.
foreach(script requeue.sh two_parts.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} lines)
  string(FIND "${lines}" "\n\n" start)
  string(SUBSTRING "${lines}" ${start} -1 lines)
  file(CONFIGURE OUTPUT slurm/${script}.inc CONTENT "R\"sh(@lines@)sh\"\n" @ONLY)
endforeach()
target_include_directories(gradgauge_slurm PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
