# The whole run. A model's file adds its towers and changes what it needs. What any file puts
# under `recipes.<name>` is laid over the rest when that recipe is chosen.
defaults:
  - _self_
  - data: default
  - model: dmsm
  - recipe: tuned

output: null       # by default a new folder under runs/
overwrite: false   # whether to replace a finished model in `output`
seed: 0

vocabulary: 50000  # the most frequent features get a table row each; the rest share hashed rows
whole_words: true  # whether repeated words are features beside their trigrams
shared: true       # whether queries and documents go through one tower
image: {}
head: {}

train:
  epochs: 6
  min_steps: 240   # a small set is repeated within each epoch until the run has this many steps
  batch: 512       # over all processes
  together: 1      # pairs of one photo or user that enter a batch together, sharing its work
  lr: 3.0e-3
  head_lr: 1.6e-3  # for layers over frozen features
  weight_decay: 0.05
  clip: null       # the largest gradient norm
  gamma: 14.0      # the scale of cosines in the softmax
  negatives: null  # how many to draw from the batch; null is all
  reverse: 0.5     # the loss's weight on finding the text from its photo or document

recipes: {}
