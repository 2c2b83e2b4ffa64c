# @package _global_
image:
  family: siglip
  weights: google/siglip2-base-patch16-224

head:
  hidden: [1024]
  dropout: 0.2
  members: 3

train:
  epochs: 10
  together: 2
  reverse: 0.1
