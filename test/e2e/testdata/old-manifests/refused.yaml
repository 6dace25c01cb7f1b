# A number in place of a boolean.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: numeric}
spec:
  image: ranker
  fault_tolerant: 1
  trainer: {entrypoint: ./rank}
