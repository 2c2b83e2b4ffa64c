# @package _global_
image:
  family: resnet
  weights: timm/resnet50.a1_in1k
  size: 160        # pixels a side; the time for features grows with its square
  finetune: false  # whether to train the last stage too, which is slow on a CPU

head:
  dropout: 0.5
