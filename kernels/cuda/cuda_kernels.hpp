#pragma once

#include <memory>

#include "kernels/bucket_kernels.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/streams.hpp"
#include "kernels/math.hpp"

namespace gradgauge::cuda {

std::unique_ptr<BucketKernels> make_bucket_kernels(Device& device, Streams& streams);
std::unique_ptr<Math> make_math(Streams& streams, Blas& blas);

}  // namespace gradgauge::cuda
