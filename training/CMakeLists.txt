gradgauge_library(training PUBLIC gradgauge::collectives gradgauge::models gradgauge::data gradgauge::store)
