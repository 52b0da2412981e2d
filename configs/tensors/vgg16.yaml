# The gradients of VGG-16 for 224x224 images and 1,000 classes.
# 32 tensors and 138,357,544 parameters, from the last layer to the first, as a backward pass gives them.
dtype: f32
tensors:
  - {name: predictions/bias, shape: [1000]}
  - {name: predictions/kernel, shape: [4096, 1000]}
  - {name: fc2/bias, shape: [4096]}
  - {name: fc2/kernel, shape: [4096, 4096]}
  - {name: fc1/bias, shape: [4096]}
  - {name: fc1/kernel, shape: [25088, 4096]}
  - {name: block5_conv3/bias, shape: [512]}
  - {name: block5_conv3/kernel, shape: [3, 3, 512, 512]}
  - {name: block5_conv2/bias, shape: [512]}
  - {name: block5_conv2/kernel, shape: [3, 3, 512, 512]}
  - {name: block5_conv1/bias, shape: [512]}
  - {name: block5_conv1/kernel, shape: [3, 3, 512, 512]}
  - {name: block4_conv3/bias, shape: [512]}
  - {name: block4_conv3/kernel, shape: [3, 3, 512, 512]}
  - {name: block4_conv2/bias, shape: [512]}
  - {name: block4_conv2/kernel, shape: [3, 3, 512, 512]}
  - {name: block4_conv1/bias, shape: [512]}
  - {name: block4_conv1/kernel, shape: [3, 3, 256, 512]}
  - {name: block3_conv3/bias, shape: [256]}
  - {name: block3_conv3/kernel, shape: [3, 3, 256, 256]}
  - {name: block3_conv2/bias, shape: [256]}
  - {name: block3_conv2/kernel, shape: [3, 3, 256, 256]}
  - {name: block3_conv1/bias, shape: [256]}
  - {name: block3_conv1/kernel, shape: [3, 3, 128, 256]}
  - {name: block2_conv2/bias, shape: [128]}
  - {name: block2_conv2/kernel, shape: [3, 3, 128, 128]}
  - {name: block2_conv1/bias, shape: [128]}
  - {name: block2_conv1/kernel, shape: [3, 3, 64, 128]}
  - {name: block1_conv2/bias, shape: [64]}
  - {name: block1_conv2/kernel, shape: [3, 3, 64, 64]}
  - {name: block1_conv1/bias, shape: [64]}
  - {name: block1_conv1/kernel, shape: [3, 3, 3, 64]}
