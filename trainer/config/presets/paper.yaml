# Praveen, Granger and Cardinal (FG 2020). An epoch is taken as 400 steps: 15 UNBC subjects' bags, 4 a step.
scenario: wsda
steps: 20000
round_steps: 400
patience: 10
batch: 8
source_share: 0.5
precision: fp32
source: {transform: absolute}
model: {size: 224, width: 1, weights: imagenet, input: rgb, dropout: 0.5}
optimizer: {name: sgd, lr: 1.0e-3, weight_decay: 1.0e-5, schedule: stairs}
lambda: {shape: ganin, ceiling: 1, steepness: 10}
augment: {flip: true}
