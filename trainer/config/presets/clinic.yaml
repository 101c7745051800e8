# Frozen DINOv2-S features under a temporal head, for a CPU and shards of --size 112. docs/accuracy.md measures it.
preset: small
steps: 600
refit: true
batch: 32
model: {kind: timm, size: 112, depth: 8, hop: 4, gain: 1}
loss: {temperature: 1.5, ceiling: 6, calm: 1}
optimizer: {name: sgd, lr: 4.0e-3, weight_decay: 0.15}
augment: {hold: 1}
