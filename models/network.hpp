// What a network is, apart from any device, batch size or weights. Making one allocates no tensor.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/tensor_spec.hpp"

namespace gradgauge {

class Layer;

enum class Initializer { zeros, ones, glorot_uniform };

struct NetworkTensor {
  TensorSpec spec;    // with Keras's name, such as "dense/kernel:0"
  std::string layer;  // the Keras layer that owns it, such as "dense"
  Initializer initializer = Initializer::zeros;
  bool trainable = true;  // false for a moving statistic
};

// Working memory of the passes, in floats.
struct BufferSize {
  std::size_t per_sample = 0;
  std::size_t fixed = 0;
};

struct Network {
  Shape input_shape;  // of one sample
  int classes = 0;
  std::vector<NetworkTensor> tensors;  // in the order in which Keras saves them
  // The trainable ones, as positions in `tensors`, in the order in which the backward pass finishes them.
  std::vector<std::size_t> gradient_order;
  // Of a training step's products, forward and backward. Filter taps over padding do not count.
  double flop_per_sample = 0;
  std::string keras_config;  // Keras 2's model_config, as JSON

  // What Model runs.
  std::vector<std::shared_ptr<const Layer>> layers;
  std::vector<BufferSize> buffers;
  std::size_t logits_buffer = 0;
  std::size_t logits_gradient_buffer = 0;

  // The specs of gradient_order. Model::bind and GradientSink number the gradients by this list.
  std::vector<TensorSpec> gradients() const;
  std::size_t parameter_count() const;  // trainable
  std::size_t moving_count() const;
};

// Flatten, then a dense layer for each width: ReLU after all but the last, which feeds the softmax.
Network dense_network(const Shape& input_shape, const std::vector<int>& widths);

Network mnist_mlp();

// Keras's ResNet-50, version 1, on square colour images. Refuses a size below 32 and fewer than 2 classes.
Network resnet50(int image_size = 32, int classes = 10);

}  // namespace gradgauge
