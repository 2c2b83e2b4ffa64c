# @package _global_
# DMSM (Fang et al., 2015): photos and their captions.
defaults:
  - _self_
  - /text: cdssm
  - /image: resnet50

model: dmsm
kind: photos

head:
  hidden: [512]
  tanh: false
  members: 1  # pairs of a head and a text tower that learn apart; a score is their mean

train:
  epochs: 16
  min_steps: 96
  together: 4
  lr: 8.0e-3
  weight_decay: 0.2
  gamma: 16.0

recipes:
  paper:
    head: {hidden: [300, 300], tanh: true, dropout: 0.0, members: 1}
    train: {negatives: 50, reverse: 1.0}  # the caption, given the image
