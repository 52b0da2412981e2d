// Averages two tensors over all ranks. Rank r has r + 1 batches, and joins when they are used up.
#include <collectives/launch.hpp>
#include <collectives/reducer.hpp>
#include <iostream>
#include <vector>

using namespace gradgauge;

namespace {

void train(Group& group) {
  const std::unique_ptr<Device> device = make_cpu_device(1);
  Engine engine(group, *device, {});
  Reducer gradients(engine, {{"kernel", {784, 10}}, {"bias", {10}}}, {});
  const auto values_of = [&](std::size_t tensor) { return reinterpret_cast<float*>(gradients.tensor(tensor).data); };
  const bool is_last = group.rank() == group.size() - 1;

  for (int batch = 0; batch <= group.rank(); ++batch) {
    gradients.begin(Reduction::average);
    for (const std::size_t tensor : {1, 0}) {  // in any order
      device->write<float>(values_of(tensor), std::vector(gradients.tensor(tensor).count, 1.0F));
      gradients.ready(tensor);
    }
    gradients.finish();
    if (is_last) std::cout << "batch " << batch << ": " << device->read(values_of(1), 1)[0] << '\n';
  }
  const int last = engine.join();  // until then this rank counts as zeros
  if (is_last) std::cout << "rank " << last << " joined last\n";
}

}  // namespace

int main() {
  try {
    return static_cast<int>(run_on_all_ranks({}, train));
  } catch (const std::exception& error) {
    return static_cast<int>(report_without_mpi(error));
  }
}
