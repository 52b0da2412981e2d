gradgauge_library(data PUBLIC gradgauge::collectives gradgauge::kernels gradgauge::store
  PRIVATE CURL::libcurl OpenSSL::Crypto Threads::Threads ZLIB::ZLIB)
