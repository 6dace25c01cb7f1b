spec:
  image: paddle
  fault_tolerant: true
  port: 7000
  ports_num: 2
  podGroupName: gang
  schedulerName: overridden
  annotations: {priority: high, scheduler: batch}
  volumes: [{name: data, hostPath: {path: /data}}]
  VolumeMounts: [{name: data, mountPath: /data}]
  trainer:
    entrypoint: " python train.py --name 'a b' --day $(date +%d)"
    workspace: /code
    passes: 7
    min-instance: 2
    max-instance: 5
    resources: {requests: {cpu: 1500m}}
    envs: {TRAINERS: "9", EXTRA: "yes"}
    imagePullSecrets: [{name: registry}]
    tolerations: [{key: trainers, operator: Exists}]
    node_selector: {pool: spot}
    grace_period_seconds: 90
    pre_stop_cmd: [sync]
  pserver:
    min-instance: 2
    serviceAccount: lister
    secrets: [{name: storage, path: /secrets}]
    liveness_probe: {tcpSocket: {port: 7000}}
