spec:
  image: pytorch
  frame_work: {name: pytorch, type: collective}
  priorityClassName: batch
  trainer:
    entrypoint: torchrun train.py
    workspace: /code
    max-instance: 8
    resources: {limits: {nvidia.com/gpu: 2, cpu: 4, memory: 8Gi}}
    envs: {MODE: short}
    template:
      metadata: {labels: {team: vision, paddlepaddle.org/role: forged}}
      spec:
        resourceClaims: [{name: nic, resourceClaimTemplateName: rdma}]
        volumes: [{name: shm, emptyDir: {medium: Memory}}]
        containers:
          - {name: proxy, image: proxy}
          - name: trainer
            env:
              - {name: MODE, value: template}
              - {name: TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}
            resources: {claims: [{name: nic}]}
            volumeMounts: [{name: shm, mountPath: /dev/shm}]
