gradgauge_library(slurm PUBLIC gradgauge::store)
# Nothing here is timed.
target_compile_options(gradgauge_slurm PRIVATE $<$<CONFIG:Release>:-O1>)
