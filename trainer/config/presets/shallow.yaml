# Pandit, Schmitt, Cummins and Schuller (2020): one filter over action units. A step is one SEWA epoch.
scenario: target
steps: 2000
split: balanced
batch: 34
span: 1768
fps: 10
balance: 0
precision: fp32
source: {transform: absolute}
model: {kind: shallow, variant: C, kernel: 80, gain: 5}
loss: {kind: ccc, l1: 0.01}
optimizer: {name: rmsprop, lr: 1.0e-3, schedule: cosine}
