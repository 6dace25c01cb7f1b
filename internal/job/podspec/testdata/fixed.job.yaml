spec:
  image: paddle
  passes: 3
  master: {resources: {requests: {cpu: 1}}}
  trainer: {min-instance: 2, max-instance: 4, passes: 9}
  pserver: {}
