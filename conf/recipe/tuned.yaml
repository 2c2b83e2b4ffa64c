# @package _global_
# The defaults of every other file, chosen on validation data.
recipe: tuned
