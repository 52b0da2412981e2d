#include <cublas_v2.h>
#include <gtest/gtest.h>

// The one call of the real library that needs no GPU.
TEST(CublasLoader, FindsTheLibraryAtItsFirstCall) {
  EXPECT_STREQ(cublasGetStatusString(CUBLAS_STATUS_ALLOC_FAILED), "the resource allocation failed");
}
