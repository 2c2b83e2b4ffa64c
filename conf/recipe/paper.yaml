# @package _global_
# The networks and losses as published. The optimiser stays AdamW on a one-cycle schedule.
recipe: paper

recipes:
  paper:
    vocabulary: 30000
    whole_words: false
    shared: false
    text:
      lexical: false
      word_dropout: 0.0
    train:
      together: 1
      gamma: 10.0
      epochs: 6
      lr: 2.0e-3
      head_lr: 6.0e-4
      weight_decay: 0.05
