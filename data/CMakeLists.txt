gradgauge_library(data PUBLIC gradgauge::kernels gradgauge::store
  PRIVATE ZLIB::ZLIB Threads::Threads)
