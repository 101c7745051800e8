# A narrow I3D at 64 px, for a CPU. It downloads nothing.
scenario: wsda
steps: 400
round_steps: 100
batch: 12
source_share: 0.25
balance: 0.5
clip_scores: true
source: {transform: absolute}
model:
  size: 64
  width: 0.25
  weights: random
  input: contrast
  hop: 4
  time_kernels: [1, 1, 1, 3, 1]
  time_strides: [1, 1, 1]
loss: {ceiling: 1}
optimizer: {name: adamw, lr: 2.0e-3, weight_decay: 0.05, schedule: cosine, clip: 5}
lambda: {ceiling: 0.1}
augment: {flip: true, pose: 0.5, light: 0.5, hold: 0.2}
