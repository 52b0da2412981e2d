gradgauge_library(slurm PUBLIC gradgauge::store)
# Nothing here is timed.
target_compile_options(gradgauge_slurm PRIVATE $<$<CONFIG:Release>:-O1>)

# requeue.sh below its first paragraph, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS requeue.sh)
file(READ requeue.sh requeue_functions)
string(FIND "${requeue_functions}" "\n\n" start)
string(SUBSTRING "${requeue_functions}" ${start} -1 requeue_functions)
file(CONFIGURE OUTPUT requeue_functions.inc CONTENT "R\"sh(@requeue_functions@)sh\"\n" @ONLY)
target_include_directories(gradgauge_slurm PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
