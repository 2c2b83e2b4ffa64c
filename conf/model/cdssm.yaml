# @package _global_
# C-DSSM (Shen et al., 2014): queries and documents through a convolution over words.
defaults:
  - /text: cdssm
  - _self_

model: cdssm
kind: text

text:
  width: 512
  dim: ${.width}
  lexical: true
  word_dropout: 0.0
  channels: 128

train:
  lr: 1.0e-2
  gamma: 10.0

recipes:
  paper:
    train: {negatives: 4, reverse: 0.0}
