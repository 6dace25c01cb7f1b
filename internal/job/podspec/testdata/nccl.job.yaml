spec:
  image: paddle
  is_nccl: true
  hostNetwork: true
  imagePullSecrets: {name: registry}
  trainer:
    min-instance: 2
    resources: {limits: {alpha.kubernetes.io/nvidia-gpu: 4, cpu: 8}}
  pserver: {min-instance: 2}
