family: siglip
weights: google/siglip2-base-patch16-224
