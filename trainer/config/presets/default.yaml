# The recipe of `clinic` at a GPU's size, with the whole I3D from ImageNet weights as a second stream.
preset: clinic
steps: 6000
tolerance: 0.02
patience: 4
refit: false
model:
  kind: dual
  size: 224
  views: null
  dropout: 0.2
  bands: 4
  time_kernels: [1, 1, 3, 3, 1]
  time_strides: [1, 1, 1]
optimizer: {lr: 3.0e-3, weight_decay: 1.0e-3}
