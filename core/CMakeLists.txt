gradgauge_library(core PUBLIC fmt::fmt)
