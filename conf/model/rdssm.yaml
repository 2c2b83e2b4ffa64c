# @package _global_
defaults:
  - /text: rdssm
  - _self_

model: rdssm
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
