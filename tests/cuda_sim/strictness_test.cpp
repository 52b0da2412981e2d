// The simulator against small right and wrong programs, with nothing of the product between.
#include <cublas_v2.h>
#include <gtest/gtest.h>
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <cmath>
#include <cuda_launcher.hpp>
#include <numeric>
#include <thread>

#include "tests/cuda_sim/simulator/machine.hpp"
#include "tests/cuda_sim/simulator/memory.hpp"

namespace gradgauge::sim {
namespace {

using cuda::launch;
using Floats = std::vector<float>;

class Simulator : public ::testing::Test {
 protected:
  explicit Simulator(int device = 0) {
    settings().schedule = Schedule::compute_first;
    cudaSetDevice(device);
    for (cudaStream_t* each : {&compute, &exchange}) cudaStreamCreateWithPriority(each, cudaStreamNonBlocking, 0);
    cudaEventCreate(&event);
    cublasCreate(&blas);
    cublasSetStream(blas, compute);
  }

  static float* on_device(std::size_t count) {
    void* block = nullptr;
    cudaMalloc(&block, count * sizeof(float));
    return static_cast<float*>(block);
  }
  static float* pinned(std::size_t count) {
    void* block = nullptr;
    cudaMallocHost(&block, count * sizeof(float));
    return static_cast<float*>(block);
  }
  float* holding(const Floats& values) const {
    float* block = on_device(values.size());
    cudaMemcpyAsync(block, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice, compute);
    cudaStreamSynchronize(compute);
    return block;
  }
  static Floats read(const float* from, std::size_t count, cudaStream_t stream) {
    Floats values(count);
    cudaMemcpyAsync(values.data(), from, count * sizeof(float), cudaMemcpyDeviceToHost, stream);
    return values;
  }
  template <class Body>
  void run(std::size_t count, const Body& body) const {
    launch(compute, count, body);
    cudaStreamSynchronize(compute);
  }

  // What a copy on `second` makes of a 1 that a kernel on `first` was to turn into 2.
  float handed_over(cudaStream_t first, cudaStream_t second, bool waits) const {
    float* value = holding({1, 0});
    launch(first, 1, [value](std::size_t) { value[0] = 2; });
    cudaEventRecord(event, first);
    if (waits) cudaStreamWaitEvent(second, event, 0);
    launch(second, 1, [value](std::size_t) { value[1] = value[0]; });
    cudaStreamSynchronize(first);
    return read(value + 1, 1, second)[0];
  }

  cudaStream_t compute = nullptr;
  cudaStream_t exchange = nullptr;
  cudaEvent_t event = nullptr;
  cublasHandle_t blas = nullptr;
  const float one = 1;
  const float zero = 0;
};

TEST_F(Simulator, NewMemoryHoldsNaNAndRunsOut) {
  EXPECT_TRUE(std::isnan(read(on_device(3), 3, compute)[2]));
  EXPECT_TRUE(std::isnan(pinned(3)[2]));
  void* block = nullptr;
  EXPECT_EQ(cudaMalloc(&block, device_capacity + 1), cudaErrorMemoryAllocation);
}

TEST_F(Simulator, TheHostCannotTouchDeviceMemory) {
  volatile float* values = holding({1, 2});
  EXPECT_DEATH(values[1] = 3, "the host touched byte 4 of 8 bytes of device memory");
}

TEST_F(Simulator, NorCanAnotherThreadWhileAKernelRuns) {
  if (!protects_by_thread()) GTEST_SKIP() << "needs memory protection keys";
  float* values = holding({1});
  float* flags = pinned(1);
  const auto intrude = [&] {
    volatile float* flag = flags;
    *flag = 0;
    std::thread other([=] {
      while (*flag == 0) std::this_thread::yield();
      *values = 2;
      *flag = 0;
    });
    run(1, [flag](std::size_t) {
      for (*flag = 1; *flag != 0;) std::this_thread::yield();
    });
    other.join();
  };
  EXPECT_DEATH(intrude(), "the host touched");
}

TEST_F(Simulator, KernelsStayInsideLiveDeviceMemory) {
  float* values = on_device(10);
  Floats on_host(1);
  EXPECT_DEATH(run(11, [values](std::size_t i) { values[i] = 0; }), "wrote out of bounds, at byte 40 of 40 bytes");
  EXPECT_DEATH(run(1, [values](std::size_t) { values[0] = values[64]; }), "reached byte 256 of 40 bytes");
#if __has_builtin(__builtin_clear_padding)
  EXPECT_DEATH(run(1, [host = on_host.data()](std::size_t) { *host = 0; }), "pageable host memory");
#endif
  EXPECT_DEATH(run(1, [values](std::size_t) { *reinterpret_cast<double*>(values + 1) = 0; }), "misaligned");
  cudaFree(values);
  EXPECT_DEATH(run(1, [values](std::size_t) { *values = 0; }), "a freed block");
  EXPECT_DEATH(cudaFree(values), "a freed block");
}

TEST_F(Simulator, CopiesAreCheckedAgainstTheirAllocations) {
  float* values = on_device(10);
  float* host = pinned(20);
  EXPECT_DEATH(cudaMemcpyAsync(values + 1, host, 40, cudaMemcpyHostToDevice, compute), "40 bytes from byte 4 of 40");
  EXPECT_DEATH(cudaMemcpyAsync(host + 19, values, 8, cudaMemcpyDeviceToHost, compute), "of 80 bytes of pinned");
  EXPECT_DEATH(cudaMemcpyAsync(host, values, 4, cudaMemcpyHostToDevice, compute), "is host memory");
  EXPECT_DEATH(cudaMemcpyAsync(values, values + 1, 8, cudaMemcpyDeviceToDevice, compute), "overlap");
  EXPECT_DEATH(cudaMemsetAsync(values, 0, 41, compute), "out of bounds");
}

TEST_F(Simulator, PageableMemoryIsReadAtOnceAndPinnedMemoryLater) {
  float* values = on_device(1);
  float pageable = 1;
  const Counters before = counters();
  cudaMemcpyAsync(values, &pageable, 4, cudaMemcpyHostToDevice, compute);
  pageable = 2;
  EXPECT_EQ(read(values, 1, compute)[0], 1);
  EXPECT_EQ(counters().pageable_copies, before.pageable_copies + 2);

  float* host = pinned(1);
  *host = 1;
  cudaMemcpyAsync(host, values, 4, cudaMemcpyDeviceToHost, compute);
  EXPECT_EQ(cudaStreamQuery(compute), cudaErrorNotReady);
  EXPECT_TRUE(std::isnan(*host));
  EXPECT_EQ(cudaStreamQuery(compute), cudaSuccess);
  EXPECT_EQ(*host, 1);

  cudaMemcpyAsync(values, host, 4, cudaMemcpyHostToDevice, compute);
  EXPECT_DEATH((*host = 2, cudaStreamSynchronize(compute)), "refilled before its copy");
  cudaStreamSynchronize(compute);
}

TEST_F(Simulator, EachMissingWaitShowsInOneSchedule) {
  for (const Schedule schedule : {Schedule::eager, Schedule::compute_first, Schedule::communication_first}) {
    settings().schedule = schedule;
    EXPECT_EQ(handed_over(compute, exchange, true), 2);
    EXPECT_EQ(handed_over(exchange, compute, true), 2);
    EXPECT_EQ(handed_over(compute, exchange, false), schedule == Schedule::communication_first ? 1 : 2);
    EXPECT_EQ(handed_over(exchange, compute, false), schedule == Schedule::compute_first ? 1 : 2);
  }
}

TEST_F(Simulator, AnEventStandsForItsLastRecord) {
  cudaEvent_t later = nullptr;
  cudaEventCreate(&later);
  float milliseconds = -1;
  EXPECT_EQ(cudaEventQuery(event), cudaSuccess);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, later), cudaErrorInvalidResourceHandle);

  float* value = holding({1});
  cudaStreamWaitEvent(compute, event, 0);  // too early
  launch(exchange, 1, [value](std::size_t) { *value = 2; });
  cudaEventRecord(event, exchange);
  cudaEventRecord(later, exchange);
  EXPECT_EQ(read(value, 1, compute)[0], 1);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, later), cudaErrorNotReady);
  cudaEventSynchronize(later);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, later), cudaSuccess);
  EXPECT_GE(milliseconds, 0);
}

TEST_F(Simulator, TheCurrentDeviceBelongsToTheThread) {
  float* values = holding({1});
  cudaSetDevice(1);
  EXPECT_DEATH(run(1, [](std::size_t) {}), "stream of device 0 by a thread whose current device is 1");
  EXPECT_DEATH(cudaMemsetAsync(on_device(1), 0, 4, compute), "is on device 1, not on device 0");
  float* elsewhere = on_device(1);
  std::thread([&] { run(1, [values](std::size_t) { *values = 2; }); }).join();
  cudaSetDevice(0);
  EXPECT_EQ(read(values, 1, compute)[0], 2);
  EXPECT_DEATH(run(1, [elsewhere](std::size_t) { *elsewhere = 0; }), "device memory on device 1");
  EXPECT_EQ(cudaSetDevice(4), cudaErrorInvalidDevice);
}

TEST_F(Simulator, EachIndexRunsOnceAndOutOfOrder) {
  constexpr std::size_t count = 1000;
  float* log = holding(Floats(count + 1));
  run(count, [log](std::size_t i) { log[static_cast<std::size_t>(log[count]++)] = static_cast<float>(i); });
  Floats order = read(log, count, compute);
  Floats all(count);
  std::iota(all.begin(), all.end(), 0.0F);
  EXPECT_NE(order, all);
  std::sort(order.begin(), order.end());
  EXPECT_EQ(order, all);
}

TEST_F(Simulator, GemmIsColumnMajor) {
  const float* a = holding({1, 2, 3, 4, 5, 6});  // [1 3 5; 2 4 6], or with 3 rows the transpose of [1 2 3; 4 5 6]
  const float* b = holding({1, 10, 100});
  float* c = on_device(2);
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 3, &one, a, 2, b, 3, &zero, c, 2);
  EXPECT_EQ(read(c, 2, compute), (Floats{531, 642}));
  cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_T, 2, 1, 3, &one, a, 3, b, 1, &one, c, 2);
  EXPECT_EQ(read(c, 2, compute), (Floats{531 + 321, 642 + 654}));
  EXPECT_DEATH(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 1, 3, &one, a, 2, b, 3, &zero, c, 2), "leading dim");
  EXPECT_DEATH(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 3, &one, a, 3, b, 3, &zero, c, 2),
               "A .* out of bounds");
}

TEST_F(Simulator, GemmKeepsToItsStreamAndItsMathMode) {
  const float* a = holding({1 + 0x1p-12F});
  float* c = holding({0});
  cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH);
  cublasSetStream(blas, nullptr);
  settings().schedule = Schedule::communication_first;
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, a, 1, &zero, c, 1);
  EXPECT_EQ(read(c, 1, compute)[0], 0);
  EXPECT_EQ(read(c, 1, nullptr)[0], 1);
}

TEST_F(Simulator, CountsAllocationsAndWaitsForTheWholeDevice) {
  const Counters before = counters();
  cudaFree(on_device(1));
  EXPECT_EQ(counters().allocations, before.allocations + 1);
  EXPECT_EQ(counters().device_synchronizations, before.device_synchronizations + 1);
}

// Each of these runs in an mpiexec of its own. CMakeLists.txt has the faults that some must end in.
class TwoRanks : public Simulator {
 protected:
  TwoRanks() : Simulator(start_mpi()) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ncclUniqueId id{};
    if (rank == 0) ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclCommInitRank(&communicator, 2, id, rank);
  }
  ~TwoRanks() override { MPI_Finalize(); }

  static int start_mpi() {
    int value = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &value);
    MPI_Comm_rank(MPI_COMM_WORLD, &value);
    return value;
  }

  int rank = 0;
  ncclComm_t communicator = nullptr;
};

TEST_F(TwoRanks, BlockingMpiRunsOnlyWhatAnotherRankWaitsFor) {
  float* values = holding({1, 5});
  ncclAllReduce(values, values, 1, ncclFloat32, ncclSum, communicator, exchange);
  launch(exchange, 1, [values](std::size_t) { values[1] = 6; });
  if (rank == 0) cudaStreamSynchronize(exchange);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(read(values + 1, 1, compute)[0], rank == 0 ? 6 : 5);
  EXPECT_EQ(read(values, 2, exchange), (Floats{2, 6}));

  settings().gpu_aware_mpi = true;
  launch(compute, 1, [values](std::size_t) { values[0] = 100; });
  MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  settings().schedule = Schedule::communication_first;
  EXPECT_EQ(read(values, 1, exchange)[0], 4);
}

TEST_F(TwoRanks, DifferentCounts) {
  float* values = on_device(2);
  ncclAllReduce(values, values, 1 + rank, ncclFloat32, ncclSum, communicator, exchange);
  cudaStreamSynchronize(exchange);
}

TEST_F(TwoRanks, DifferentRoots) {
  float* values = on_device(1);
  ncclBroadcast(values, values, 1, ncclFloat32, rank, communicator, exchange);
  cudaStreamSynchronize(exchange);
}

TEST_F(TwoRanks, DeviceMemoryInMpi) { MPI_Bcast(on_device(1), 1, MPI_FLOAT, 0, MPI_COMM_WORLD); }

}  // namespace
}  // namespace gradgauge::sim
