# @package _global_
# DSSM (Huang et al., 2013): queries and documents as bags of letter trigrams.
defaults:
  - /text: dssm
  - _self_

model: dssm
kind: text

text:
  width: 512
  dim: ${.width}
  lexical: true
  word_dropout: 0.0

train:
  lr: 1.0e-2
  gamma: 10.0

recipes:
  paper:
    train: {negatives: 4, reverse: 0.0}
