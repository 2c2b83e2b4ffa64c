# @package _global_
# Frozen, under a head. With image=siglip2 both heads start from the untrained model.
text:
  family: siglip
  weights: google/siglip2-base-patch16-224
  dim: 256
