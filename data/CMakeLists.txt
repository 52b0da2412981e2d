gradgauge_library(data PUBLIC gradgauge::kernels gradgauge::store
  PRIVATE CURL::libcurl OpenSSL::Crypto Threads::Threads ZLIB::ZLIB)
