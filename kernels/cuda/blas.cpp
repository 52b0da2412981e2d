#include "kernels/cuda/blas.hpp"

#include <cublas_v2.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "core/error.hpp"

namespace gradgauge::cuda {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20;  // what the manual advises for Hopper

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? ExitCode::bad_input : ExitCode::stalled,
              fmt::format("{} failed: {}", call, cublasGetStatusString(status)));
}

// The variable outranks the handle's mode, so a result would carry the wrong --math.
void require_no_override(MathMode mode) {
  const char* variable = std::getenv("NVIDIA_TF32_OVERRIDE");
  const std::string_view value = variable != nullptr ? variable : "";
  if (mode == MathMode::tf32 && value == "0")
    throw bad_input("--math tf32 would have no effect, because NVIDIA_TF32_OVERRIDE is 0");
  if (mode == MathMode::fp32 && value == "1")
    throw bad_input("NVIDIA_TF32_OVERRIDE is 1, which can turn fp32 products into TF32. Unset it, and use --math");
}

cublasOperation_t operation_of(Factor factor) { return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Blas::Blas(Device& device, Streams& streams, MathMode mode)
    : streams_(streams), workspace_(device.allocate(workspace_bytes)) {
  require_no_override(mode);
  cudaStream_t stream = streams.use(Stream::compute);
  check_blas(cublasCreate(&handle_), "cublasCreate");
  check_blas(cublasSetStream(handle_, stream), "cublasSetStream");
  // After the stream, which resets it. With a workspace of its own cuBLAS allocates nothing, and repeats its bits.
  check_blas(cublasSetWorkspace(handle_, workspace_.get(), workspace_bytes), "cublasSetWorkspace");
  check_blas(cublasSetMathMode(handle_, mode == MathMode::tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
             "cublasSetMathMode");
}

Blas::~Blas() {
  if (streams_.settle()) cublasDestroy(handle_);
}

std::string Blas::version() const {
  int number = 0;
  check_blas(cublasGetVersion(handle_, &number), "cublasGetVersion");
  return fmt::format("cuBLAS {}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

// cuBLAS reads a row-major matrix as its transpose, so it is asked for cᵀ = bᵀ·aᵀ.
void Blas::multiply(std::size_t rows, std::size_t columns, std::size_t depth, Factor a, Factor b, float* c, Write write,
                    FloatFormat operands) {
  if (std::max({rows, columns, depth}) > INT_MAX)
    throw bad_input("a product of {} x {} x {} is too large for cuBLAS: use a smaller batch", rows, depth, columns);
  const auto m = static_cast<int>(rows);
  const auto n = static_cast<int>(columns);
  const auto k = static_cast<int>(depth);
  const float one = 1;
  const float kept = write == Write::add ? 1 : 0;
  const auto [b_form, a_form] = std::pair{operation_of(b), operation_of(a)};
  const int a_stride = a.transposed ? m : k;
  const int b_stride = b.transposed ? k : n;
  streams_.make_current();
  if (operands == FloatFormat::f16) {
    // cuBLAS may then convert the factors to f16 or TF32 for the tensor cores, and both hold these values exactly.
    check_blas(cublasGemmEx(handle_, b_form, a_form, n, m, k, &one, b.data, CUDA_R_32F, b_stride, a.data, CUDA_R_32F,
                            a_stride, &kept, c, CUDA_R_32F, n, CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_GEMM_DEFAULT),
               "cublasGemmEx");
    return;
  }
  check_blas(cublasSgemm(handle_, b_form, a_form, n, m, k, &one, b.data, b_stride, a.data, a_stride, &kept, c, n),
             "cublasSgemm");
}

}  // namespace gradgauge::cuda
