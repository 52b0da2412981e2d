// The program where it has no GPU to use. On a machine that has one, it is hidden.
#include "tests/support/support.hpp"

namespace gradgauge::testing {
namespace {

Outcome without_gpus(const std::string& command) {
  const ScratchFolder folder;
  Outcome outcome = shell("CUDA_VISIBLE_DEVICES= " + command, folder.path());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path())) << command;
  return outcome;
}

void expect_refused(const std::string& command, std::initializer_list<std::string> parts) {
  const Outcome outcome = without_gpus(command);
  EXPECT_EQ(outcome.status, 2) << command;
  EXPECT_EQ(outcome.out, "") << command;
  EXPECT_EQ(occurrences(outcome.err, "gradgauge: "), 1) << outcome.err;
  EXPECT_TRUE(mentions(outcome.err, parts));
}

TEST(NoGpu, DeviceCudaIsRefusedWithTheReason) {
  const bool has_driver = std::filesystem::exists("/proc/driver/nvidia/version");
  const char* reason = HAS_CUDA == 0 ? "no CUDA back end" : has_driver ? "" : "no NVIDIA driver";
  expect_refused(program() + " train resnet50 --device cuda --out run.h5", {"--device cuda: ", reason});
  expect_refused(launched(2) + " bench allreduce --device cuda --json", {"--device cuda: ", reason});
}

TEST(NoGpu, GpuOptionsAreNotIgnoredOnACpu) {
  expect_refused(program() + " bench allreduce --transport nccl", {"--transport nccl is for --device cuda"});
  expect_refused(program() + " train resnet50 --math tf32", {"--math tf32 is for --device cuda"});
}

TEST(NoGpu, ARunOnTheCpuLoadsNeitherCublasNorTheDriver) {
  const Outcome outcome = without_gpus("LD_DEBUG=files " + program() + " --version");
  EXPECT_TRUE(mentions(outcome.err, {"file=libc.so"}));
  EXPECT_EQ(occurrences(outcome.err, "file=libcublas") + occurrences(outcome.err, "file=libcuda.so"), 0);
  EXPECT_TRUE(mentions(outcome.out, {HAS_CUDA == 0 ? "\nno CUDA" : "\nCUDA 1"}));
}

TEST(WithoutCuda, TheProgramWorksAndSaysWhatItLacks) {
  const std::string plain = shell_word(WITHOUT_CUDA);
  EXPECT_TRUE(mentions(without_gpus(plain + " --version").out, {"no CUDA, no NCCL"}));
  const Outcome outcome = without_gpus(plain + " bench allreduce --max-bytes 4 --benchmark_min_time 1x --json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"allreduce/4B"}));
  expect_refused(plain + " bench allreduce --device cuda", {"no CUDA back end", "GRADGAUGE_CUDA"});
}

}  // namespace
}  // namespace gradgauge::testing
