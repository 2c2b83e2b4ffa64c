# @package _global_
text:
  _target_: towers.rdssm.RDSSM
  width: 96
  cell: lstm    # or rnn, gru
  cells: 96
  bidirectional: true
  pooling: max  # or mean, last
  dim: 256
  lexical: false
  word_dropout: 0.1

train:
  clip: 1.0

recipes:
  paper:
    text: {width: 384, cells: 96, bidirectional: false, pooling: last, dim: null}
