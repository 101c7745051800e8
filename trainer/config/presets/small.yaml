# A narrow I3D at 64 px, for a CPU. It downloads nothing. docs/accuracy.md says what each part is worth.
scenario: wsda
steps: 1400
tolerance: 0.15
split: balanced
batch: 20
source_share: 0.25
balance: 0.8
clip_scores: true
source: {transform: absolute}
model:
  size: 64
  width: 0.25
  weights: random
  input: contrast
  blocks: 4
  bands: 4
  gain: 4
  hop: 8
  lasting: 2.75
  time_kernels: [1, 1, 3, 3, 1]
  time_strides: [1, 1, 1]
loss: {kind: huber, temperature: 0.7, ceiling: 1, calm: 0.3}
optimizer: {name: muon, lr: 1.5e-2, weight_decay: 0.2, schedule: cosine, clip: 5}
lambda: {ceiling: 0.1}
augment: {flip: true, pose: 1, light: 1.4, blend: 0.8, hold: 0.75}
