#include "data/fetch.hpp"

#include <curl/curl.h>

#include <array>
#include <fstream>
#include <memory>
#include <sstream>

#include "core/error.hpp"
#include "core/units.hpp"
#include "data/md5.hpp"
#include "data/mnist.hpp"

namespace gradgauge {
namespace {

// A file is held in memory until it is verified. MNIST's largest has under 10 MiB.
constexpr std::size_t largest_file = std::size_t{64} << 20;
constexpr long slowest_bytes_per_second = 1024;

// libcurl ends the transfer when this takes fewer bytes than it is given.
std::size_t keep_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + count > largest_file) return 0;
  body.append(bytes, count);
  return count;
}

std::string download(const std::string& url, long timeout_seconds) {
  std::string body;
  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> transfer(curl_easy_init(), curl_easy_cleanup);
  if (!transfer) throw bad_input("cannot download {}: libcurl did not start", url);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(transfer.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_CONNECTTIMEOUT, timeout_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, slowest_bytes_per_second);
  set(CURLOPT_LOW_SPEED_TIME, timeout_seconds);
  set(CURLOPT_WRITEFUNCTION, keep_bytes);
  set(CURLOPT_WRITEDATA, &body);
  const CURLcode status = curl_easy_perform(transfer.get());
  if (status == CURLE_WRITE_ERROR) {
    throw bad_input("cannot download {}: it is over the limit of {}", url, exact_bytes(largest_file));
  }
  if (status != CURLE_OK) {
    throw bad_input("cannot download {}: {}. Try a node with internet access, or another --mirror", url,
                    cause[0] != '\0' ? cause.data() : curl_easy_strerror(status));
  }
  return body;
}

bool has_sum(const Path& file, std::string_view md5) {
  std::error_code absent;
  if (std::filesystem::file_size(file, absent) > largest_file || absent) return false;
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return md5_of({contents.view()}) == md5;
}

// The name of the whole data set that lies directly in `folder`, if there is one.
std::optional<std::string> data_in(const Path& folder) {
  try {
    const MnistFiles files = find_mnist(folder);
    if (files.folder == folder) return read_mnist(files)->info.name;
  } catch (const Error&) {  // missing and damaged files are what a fetch mends
  }
  return std::nullopt;
}

}  // namespace

void fetch_files(const std::vector<PublishedFile>& files, const FetchRequest& request) {
  const std::string& mirror = request.mirror;
  if (!mirror.starts_with("https://") && !mirror.starts_with("http://") && !mirror.starts_with("file://")) {
    throw bad_input("the mirror '{}' must start with https://, http:// or file://", mirror);
  }
  for (const PublishedFile& file : files) {
    const Path target = request.folder / file.name;
    const bool is_needed = !has_sum(target, file.md5);
    if (is_needed) {
      require_writable_folder(request.folder);
      const std::string url = mirror + (mirror.ends_with('/') ? "" : "/") + file.name;
      const std::string body = download(url, request.timeout_seconds);
      if (const std::string md5 = md5_of({body}); md5 != file.md5) {
        throw bad_input("{} has the MD5 sum {}, and the published one is {}. It was not saved. Try another --mirror",
                        url, md5, file.md5);
      }
      write_file(target, body);
    }
    request.on_file(target, is_needed);
  }
}

void fetch_mnist(const FetchRequest& request) {
  if (const std::optional<std::string> name = data_in(request.folder); name && *name != mnist_name) {
    throw bad_input("{} holds other data ({}) under MNIST's file names. Give another folder with --out",
                    request.folder.string(), *name);
  }
  fetch_files({{"train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"},
               {"train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"},
               {"t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"},
               {"t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"}},
              request);
}

}  // namespace gradgauge
