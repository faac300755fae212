include: [parts]
input: [8, 16, 16]
layers:
  - stage: 8
