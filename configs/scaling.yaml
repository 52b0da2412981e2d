# Weak scaling of training: the batch per rank stays the same from 1 to 16 nodes.
# See the cost first with --dry-run.
nodes: [1, 2, 4, 8, 16]
launches: 3
time-limit: 00:20:00

templates:
  imagenet: &imagenet
    train: resnet50
    image-size: 224
    classes: 1000
    batch: 32
    warmup: 5
    steps: 30

cases:
  # The whole step, input pipeline included.
  - <<: *imagenet
    name: resnet50-224

  # Input taken out, to see what overlap hides of the communication.
  - <<: *imagenet
    name: resnet50-224-resident
    data-mode: resident
    sweep:
      overlap: [on, off]

  # A small model with a short step, where latency decides.
  - train: mnist-mlp
    steps: 1000
    time-limit: 00:05:00
    sweep:
      algorithm: [library, auto]
