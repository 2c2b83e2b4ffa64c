# @package _global_
defaults:
  - /text: dssm
  - _self_

model: dssm
kind: text

text:
  width: 512
  dim: ${.width}
  lexical: true

train:
  gamma: 14.0

recipes:
  paper:
    train: {negatives: 4, reverse: 0.0}
