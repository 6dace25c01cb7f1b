spec:
  image: tensorflow
  frame_work: {name: tensorflow, type: ps}
  trainer: {entrypoint: python train.py, min-instance: 2}
  pserver: {}
  master: {}
  evaluator: {entrypoint: python evaluate.py}
