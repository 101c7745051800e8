scenario: weak
seed: 0
steps: 4
round_steps: null
tolerance: 0.0
patience: null
batch: 2
source_share: 0.5
span: 1768
fps: 25.0
balance: 0.0
clip_scores: false
decoder: dali
precision: fp32
bag:
  frames: 64
  stride: 8
target:
  label: null
  delay_s: null
  quantise: true
  transform: none
source:
  label: null
  delay_s: null
  quantise: true
  transform: absolute
model:
  kind: shallow
  dropout: 0.0
  gain: 5.0
  size: 224
  width: 1.0
  weights: imagenet
  input: rgb
  norm: batch
  blocks: 9
  bands: 1
  hop: 1
  time_kernels:
  - 7
  - 3
  - 3
  - 3
  - 3
  time_strides:
  - 2
  - 2
  - 2
  variant: C
  kernel: 3
  causal: false
  window_s: 1.0
  features: []
loss:
  kind: ccc
  temperature: 0.0
  ceiling: 0.0
  calm: 0.0
  l1: 0.01
lambda:
  shape: ganin
  ceiling: 1.0
  steepness: 10.0
  delay: 0.0
optimizer:
  name: rmsprop
  lr: 0.001
  weight_decay: 0.0
  schedule: cosine
  clip: null
augment:
  flip: false
  pose: 0.0
  light: 0.0
  blend: 0.0
  hold: 0.0
