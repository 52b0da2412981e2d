gradgauge_library(models PUBLIC gradgauge::kernels)
