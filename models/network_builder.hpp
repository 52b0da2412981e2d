// Turns a network, written layer by layer as in Keras, into fused layers, tensors, buffers and Keras's configuration.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/layers.hpp"

namespace gradgauge {

// Calls come in Keras's order of layers, which is also the order of the tensors.
//
// The backward pass needs only two buffers for the gradients of all flows. A residual block keeps one for its input,
// shortcut and output, and uses the other within. Any other layer's output takes the one that its input does not have.
class NetworkBuilder {
 public:
  struct Node {
    Flow flow;
    std::string name;  // of the Keras layer that gives it
  };
  // A convolution that waits for its normalisation.
  struct Pending {
    Product product;
    std::string name;  // without "_conv"
  };

  enum class Output { softmax, logits };  // what the model gives in Keras

  NetworkBuilder(std::string name, const Shape& input_shape);
  const Node& input() const { return input_; }

  Node flatten(const Node& x);
  Node dense(const std::string& name, const Node& x, int width);  // with ReLU
  // With ReLU. A `pool` above 1 adds a max pool of that size and stride.
  Node unpadded_convolution(const std::string& name, const Node& x, int filters, int size, int pool = 1);
  Node dropout(const std::string& name, const Node& x, float rate);  // of anything but the input
  Node max_pool(const std::string& name, const Node& x, int size, int stride, int padding);
  Node mean_pool(const std::string& name, const Node& x);

  // Padded by size / 2 on each side.
  Pending convolution(const std::string& name, const Node& x, int filters, int size, int stride);
  Node normalize(const Pending& x);  // with ReLU

  // ResNet's block: 1×1 to `filters`, 3×3, 1×1 to four times as many, plus the shortcut. The stride is the first
  // convolution's, and the shortcut's.
  Node bottleneck(const std::string& name, const Node& x, int filters, int stride);

  // Ends the network with a dense layer and the softmax.
  Network classify(const std::string& name, const Node& x, int classes, Output output = Output::softmax);

 private:
  std::size_t add_tensor(const std::string& layer, const std::string& name, Shape shape, Initializer initializer,
                         bool trainable = true);
  Flow add_flow(int height, int width, int channels, std::size_t gradient_buffer);
  Product add_product(const std::string& layer, const Flow& x, const Convolution& shape, Shape kernel_shape);
  MaxPool make_max_pool(const Flow& x, int size, int stride, int padding);
  Flow add_dense(const std::string& name, const Flow& x, int width, Activation activation);
  Node add_normalization(const Pending& x, Activation activation, std::size_t gradient_buffer,
                         const std::optional<Flow>& shortcut);
  // `settings` are JSON members, each after a comma. All return the name.
  std::string describe(const std::string& kind, const std::string& name, const std::vector<std::string>& inputs,
                       const std::string& settings = "");
  std::string describe_max_pool(const std::string& name, const std::string& input, int size, int stride);
  std::string describe_padding(const std::string& name, const std::string& input, int padding);

  std::string name_;
  Network network_;
  Node input_;
  std::vector<std::string> keras_layers_;  // JSON objects
};

}  // namespace gradgauge
