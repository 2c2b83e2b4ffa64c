# @package _global_
text:
  _target_: towers.dssm.DSSM
  width: 384
  hidden: []
  dim: 256
  lexical: false
  word_dropout: 0.1

recipes:
  paper:
    text: {width: 300, hidden: [300], dim: 128}
