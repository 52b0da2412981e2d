gradgauge_library(training FOLDERS workloads PUBLIC gradgauge::collectives gradgauge::models gradgauge::data gradgauge::store
  PRIVATE nlohmann_json::nlohmann_json)
