#include "collectives/mpi/mpi_group.hpp"

namespace gradgauge::mpi {
namespace {

// The site's own MPI_Allreduce and MPI_Bcast, untouched: what its users get.
class LibraryTransport final : public Transport {
 public:
  LibraryTransport(MpiGroup& group, Device& device, const TransportOptions& options)
      : group_(group), device_(device), library_(group.all(), options.piece_bytes) {}

  Memory allocate(std::size_t bytes) override {
    Memory memory;
    group_.agree([&] { memory = device_.allocate(bytes); });
    return memory;
  }

  void allreduce(Elements values, double divisor) override {
    const double early = early_divisor(values.type, divisor);
    if (early != 1) device_.bucket_kernels().divide(values, early, Stream::exchange);
    library_.sum(values);
    if (divisor != early) device_.bucket_kernels().divide(values, divisor / early, Stream::exchange);
  }

  void broadcast(Elements values, int root) override { library_.broadcast(values, root); }

 private:
  MpiGroup& group_;
  Device& device_;
  LibraryCalls library_;
};

}  // namespace

std::unique_ptr<Transport> make_library_transport(MpiGroup& group, Device& device, const TransportOptions& options) {
  return std::make_unique<LibraryTransport>(group, device, options);
}

}  // namespace gradgauge::mpi
