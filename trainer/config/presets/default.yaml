# The recipe of `small` on the whole I3D from ImageNet weights, for a GPU. A low rate keeps what they know.
preset: small
steps: 6000
tolerance: 0.02
patience: 4
batch: 32
model: {size: 160, width: 1, weights: imagenet, blocks: 9, hop: 4, time_kernels: [1, 1, 3, 3, 1], dropout: 0.2}
optimizer: {lr: 1.0e-3, weight_decay: 0.05}
