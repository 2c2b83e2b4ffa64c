# @package _global_
text:
  _target_: towers.cdssm.CDSSM
  width: 96
  channels: 384
  window: 3
  depth: 1      # stacked convolutions
  pooling: max  # or mean
  dim: 256
  lexical: false
  word_dropout: 0.1

recipes:
  paper:
    text: {width: null, channels: 300, dim: 128}
