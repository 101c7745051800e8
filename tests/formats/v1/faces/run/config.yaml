scenario: weak
seed: 0
steps: 4
round_steps: null
tolerance: 0.02
patience: null
batch: 2
source_share: 0.25
span: 64
fps: 25.0
balance: 0.8
clip_scores: false
decoder: dali
precision: auto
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
  kind: i3d
  dropout: 0.0
  gain: 4.0
  size: 16
  width: 0.01
  weights: random
  input: contrast
  norm: batch
  blocks: 1
  bands: 4
  hop: 2
  time_kernels:
  - 1
  - 1
  - 3
  - 3
  - 1
  time_strides:
  - 1
  - 1
  - 1
  variant: C
  kernel: 80
  causal: false
  window_s: 1.0
  features: []
loss:
  kind: huber
  temperature: 0.7
  ceiling: 1.0
  calm: 0.3
  l1: 0.0
lambda:
  shape: ganin
  ceiling: 0.1
  steepness: 10.0
  delay: 0.0
optimizer:
  name: muon
  lr: 0.015
  weight_decay: 0.2
  schedule: cosine
  clip: 5.0
augment:
  flip: true
  pose: 1.0
  light: 1.4
  blend: 0.65
  hold: 0.75
