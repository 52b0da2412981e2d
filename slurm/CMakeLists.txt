gradgauge_library(slurm PUBLIC gradgauge::store)
