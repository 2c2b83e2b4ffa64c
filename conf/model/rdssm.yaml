# @package _global_
# R-DSSM (Palangi et al., 2014-16): queries and documents through a recurrent network.
defaults:
  - /text: rdssm
  - _self_

model: rdssm
kind: text

text:
  width: 512
  dim: ${.width}
  lexical: true
  word_dropout: 0.0
  cells: 64

train:
  lr: 1.0e-2
  gamma: 10.0

recipes:
  paper:
    train: {negatives: 4, reverse: 0.0}
