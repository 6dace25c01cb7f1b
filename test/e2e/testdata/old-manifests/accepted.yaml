# Each job shows something that manifests for paddle-on-k8s-operator do.

# The ports are spelt out, passes is under trainer, and the master is left to its defaults.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: elastic}
spec:
  image: ranker
  fault_tolerant: true
  port: 6200
  ports_num: 2
  ports_num_for_sparse: 3
  pserver: {min-instance: 2, max-instance: 2}
  trainer: {entrypoint: ./rank, workspace: /srv/, passes: 7, min-instance: 1, max-instance: 3}
---
# Another scheduler places the pods, as a group that the user made. mountPath has no effect.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: own-scheduler}
spec:
  image: ranker
  fault_tolerant: true
  schedulerName: batch-scheduler
  podGroupName: nightly
  mountPath: /srv/unused
  pserver: {min-instance: 1, max-instance: 1}
  trainer: {entrypoint: ./rank, min-instance: 1, max-instance: 1}
---
# The older API version, and an entrypoint that starts with a space.
apiVersion: paddlepaddle.org/v1alpha1
kind: TrainingJob
metadata: {name: alpha}
spec:
  image: ranker
  fault_tolerant: false
  pserver: {min-instance: 1, max-instance: 1}
  trainer: {entrypoint: " ./rank --once", min-instance: 1, max-instance: 1}
---
# A range of sizes and a master, neither of which counts without fault_tolerant.
apiVersion: paddlepaddle.org/v1alpha1
kind: TrainingJob
metadata: {name: not-fault-tolerant}
spec:
  image: ranker
  fault_tolerant: false
  master: {resources: {requests: {cpu: 30m}}}
  pserver: {min-instance: 1, max-instance: 1}
  trainer: {entrypoint: ./rank, min-instance: 2, max-instance: 5}
---
# A CPU limit in a unit of memory.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: huge-cpu-limit}
spec:
  image: ranker
  fault_tolerant: true
  master: {resources: {requests: {cpu: 30m}, limits: {cpu: 2Gi}}}
  trainer: {entrypoint: ./rank, min-instance: 1, max-instance: 2}
---
# The GPU's old name as a limit alone, hostNetwork in camel case, and one pull secret as a map.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: gpu}
spec:
  image: ranker
  fault_tolerant: true
  hostNetwork: true
  port: 6300
  imagePullSecrets: {name: team-registry}
  trainer:
    entrypoint: ./rank
    min-instance: 1
    max-instance: 1
    resources: {requests: {cpu: 30m}, limits: {alpha.kubernetes.io/nvidia-gpu: 1}}
---
# Secrets and a service account for each role.
apiVersion: paddlepaddle.org/v1
kind: TrainingJob
metadata: {name: secrets}
spec:
  image: ranker
  pserver:
    min-instance: 1
    serviceAccount: reader
    secrets: [{name: storage-key, path: /keys/models, secretType: ObjectStore}]
  trainer:
    entrypoint: ./rank
    min-instance: 1
    serviceAccount: reader
    secrets: [{name: storage-key, path: /keys/data, secretType: ObjectStore}]
