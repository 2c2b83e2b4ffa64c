# @package _global_
# MV-DSSM (Elkahky, Song and He, 2015): users' histories, and the text of items in any domains.
model: mvdssm
kind: views

text:  # each view is a DSSM tower
  width: 256
  hidden: []
  dim: ${.width}
  lexical: true

train:
  epochs: 2
  batch: 1024
  together: 8
  gamma: 8.0
  reverse: 0.0

recipes:
  paper:
    text: {width: 300, hidden: [300], dim: 128}
    train: {negatives: 9, together: 8, epochs: 2}
