# Frozen DINOv2-S features under a temporal head, for a CPU and shards of --size 112. docs/accuracy.md measures it.
preset: small
steps: 600
batch: 32
model: {kind: timm, size: 112, depth: 8, hop: 4, gain: 1, lasting: 2.75}
loss: {ceiling: 4, calm: 1}
optimizer: {name: sgd, lr: 7.0e-3, weight_decay: 0.02}
augment: {hold: 1}
