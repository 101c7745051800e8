# The recipe of `small` on the full ImageNet-initialised I3D, for a GPU.
preset: small
steps: 6000
round_steps: 300
patience: 8
batch: 32
model: {size: 160, width: 1, weights: imagenet, dropout: 0.2}
optimizer: {lr: 3.0e-4}
