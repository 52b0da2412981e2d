// Linking cuBLAS would cost every process about 200 MB at its start, and a read of that much from the shared file
// system: each rank of a CPU run, and `gradgauge report` on a login node. These definitions stand in its place, and
// open it at the first call.
#include <cublas_v2.h>
#include <dlfcn.h>

#include "core/error.hpp"

namespace {

template <class Function>
Function* find(const char* name) {
  // Opened anew for each function, since dlerror() tells of a failure only once.
  void* library = dlopen(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_LAZY);
  void* address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address == nullptr) {
    throw gradgauge::bad_input("cannot load cuBLAS: {}. Load the CUDA module that gradgauge was built with", dlerror());
  }
  return reinterpret_cast<Function*>(address);
}

}  // namespace

#define FORWARD(name, ...)                                   \
  static auto* const function = find<decltype(name)>(#name); \
  return function(__VA_ARGS__)

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { FORWARD(cublasCreate_v2, handle); }
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { FORWARD(cublasDestroy_v2, handle); }
const char* cublasGetStatusString(cublasStatus_t status) { FORWARD(cublasGetStatusString, status); }

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int* version) {
  FORWARD(cublasGetVersion_v2, handle, version);
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  FORWARD(cublasSetStream_v2, handle, stream);
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  FORWARD(cublasSetWorkspace_v2, handle, workspace, bytes);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) { FORWARD(cublasSetMathMode, handle, mode); }

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                              int k, const float* alpha, const float* a, int lda, const float* b, int ldb,
                              const float* beta, float* c, int ldc) {
  FORWARD(cublasSgemm_v2, handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

// The header overloads this name, so its type is spelt out.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                            int k, const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm) {
  static auto* const function =
      find<cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*,
                          cudaDataType, int, const void*, cudaDataType, int, const void*, void*, cudaDataType, int,
                          cublasComputeType_t, cublasGemmAlgo_t)>("cublasGemmEx");
  return function(handle, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                  compute_type, algorithm);
}
