#include "training/workloads.hpp"

#include <array>

#include "collectives/declaration.hpp"
#include "core/error.hpp"
#include "data/image_source.hpp"
#include "data/mnist.hpp"
#include "models/schedule.hpp"
#include "training/replica.hpp"

namespace gradgauge {
namespace {

constexpr int usual_batch = 32;
constexpr double adam_rate = 0.001;

ImageSettings image_settings(const WorkloadOptions& options) {
  const ImageSettings usual;
  return {options.image_size.value_or(usual.image_size), options.classes.value_or(usual.classes),
          options.data_threads.value_or(usual.threads)};
}

void require_room(Group& group, Device& device, const Workload& workload, std::size_t host_bytes) {
  const std::size_t device_bytes = Replica::device_bytes(device, workload);
  group.require_memory(device, device_bytes + (device.info().is_host ? host_bytes : 0),
                       fmt::format("{} at batch {}", workload.name, workload.batch));
}

void load_mnist_mlp(Group& group, Device& device, const WorkloadOptions& options, Workload& workload) {
  workload.test_batch = usual_batch;
  MnistFiles files;
  std::size_t host_bytes = 0;
  group.agree([&] {
    files = find_mnist(options.data);
    host_bytes = mnist_host_bytes(files, workload.batch);
  });
  require_room(group, device, workload, host_bytes);
  group.agree([&] {
    const auto mnist = read_mnist(files);
    workload.steps_per_epoch = mnist->steps_per_epoch(workload.batch);
    workload.training_data = make_mnist_training_source(device, mnist, {workload.batch, options.seed, group.rank()});
    workload.test_data = make_mnist_test_source(device, mnist, workload.test_batch);
  });
  const std::array<Setting, 1> data{{{"the data's checksum", workload.training_data->info().checksum}}};
  compare_declarations(group, data);
  // Every rank visits all the images in each epoch, so it is the epochs that the ranks share.
  workload.epochs = (options.epochs.value_or(4) + group.size() - 1) / group.size();
  workload.rate = [](std::int64_t /*step*/) { return adam_rate; };
}

void load_resnet50(Group& group, Device& device, const WorkloadOptions& options, Workload& workload) {
  const ImageSettings images = image_settings(options);
  const DataMode mode = options.data_mode.value_or(DataMode::local);
  workload.settings = {{"image-size", std::to_string(images.image_size)},
                       {"classes", std::to_string(images.classes)},
                       {"data-mode", std::string(name_of(mode))}};
  require_room(group, device, workload, image_source_host_bytes(images, workload.batch));
  group.agree([&] {
    const auto make = mode == DataMode::resident ? make_resident_image_source : make_image_source;
    workload.training_data = make(device, images, {workload.batch, options.seed, group.rank()});
  });
  workload.steps_per_epoch = options.steps_per_epoch.value_or(1);
  workload.epochs = options.epochs.value_or(1);
  const Warmup warmup{adam_rate, group.size(), workload.steps_per_epoch};
  workload.rate = [warmup](std::int64_t step) { return warmup.rate(step); };
  workload.rate_warmup_epochs = warmup.epochs;
  workload.averages_metrics = true;
}

}  // namespace

void validate_workload(const WorkloadOptions& options) {
  const auto refuse_if = [&](bool given, std::string_view option) {
    if (given) throw bad_input("{} does not apply to {}", option, name_of(options.kind));
  };
  if (options.kind == WorkloadKind::resnet50) {
    refuse_if(options.data.has_value(), "data");
    if (options.batch == 1) throw bad_input("batch: resnet50 needs at least 2, since it normalises over the batch");
    image_source_host_bytes(image_settings(options), options.batch.value_or(usual_batch));
  } else {
    refuse_if(options.steps_per_epoch.has_value(), "steps-per-epoch");
    refuse_if(options.image_size.has_value(), "image-size");
    refuse_if(options.classes.has_value(), "classes");
    refuse_if(options.data_mode == DataMode::resident, "data-mode resident");
    refuse_if(options.data_threads.has_value(), "data-threads");
  }
  network_of(options);
}

Network network_of(const WorkloadOptions& options) {
  if (options.kind == WorkloadKind::mnist_mlp) return mnist_mlp();
  const ImageSettings images = image_settings(options);
  return resnet50(images.image_size, images.classes);
}

Workload load_workload(Group& group, Device& device, const WorkloadOptions& options) {
  Workload workload{.name = std::string(name_of(options.kind)),
                    .network = network_of(options),
                    .batch = options.batch.value_or(usual_batch)};
  (options.kind == WorkloadKind::mnist_mlp ? load_mnist_mlp : load_resnet50)(group, device, options, workload);
  return workload;
}

}  // namespace gradgauge
