spec:
  image: paddle
  local_job: true
  fault_tolerant: true
  trainer: {min-instance: 3}
  pserver: {min-instance: 2}
