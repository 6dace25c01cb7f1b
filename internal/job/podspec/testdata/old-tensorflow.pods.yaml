metadata:
  annotations:
    kubectl.kubernetes.io/default-container: pserver
  finalizers:
  - paddlepaddle.org/outcome
  labels:
    paddle-job-pserver: job
    paddlepaddle.org/active: "true"
    paddlepaddle.org/attempt: "0"
    paddlepaddle.org/index: "0"
    paddlepaddle.org/job-name: job
    paddlepaddle.org/job-uid: uid
    paddlepaddle.org/role: pserver
    priority: ""
    team/job-pserver-idx: "0"
  name: job-pserver-0-0
  namespace: team
  ownerReferences:
  - apiVersion: paddlepaddle.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: TrainingJob
    name: job
    uid: uid
spec:
  containers:
  - env:
    - name: PADDLE_JOB_NAME
      value: job
    - name: TRAINERS
      value: "1"
    - name: PSERVERS
      value: "1"
    - name: ENTRY
      value: python worker.py
    - name: TOPOLOGY
      value: python worker.py
    - name: TRAINER_PACKAGE
    - name: PADDLE_INIT_PORT
      value: "7164"
    - name: PADDLE_INIT_TRAINER_COUNT
      value: "1"
    - name: PADDLE_INIT_PORTS_NUM
      value: "1"
    - name: PADDLE_INIT_PORTS_NUM_FOR_SPARSE
      value: "1"
    - name: PADDLE_INIT_NUM_GRADIENT_SERVERS
      value: "1"
    - name: PADDLE_INIT_NUM_PASSES
      value: "1"
    - name: PADDLE_INIT_USE_GPU
      value: "0"
    - name: LD_LIBRARY_PATH
      value: /usr/local/cuda/lib64
    - name: NAMESPACE
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    - name: POD_IP
      valueFrom:
        fieldRef:
          fieldPath: status.podIP
    - name: POD_NAME
      valueFrom:
        fieldRef:
          fieldPath: metadata.name
    image: tensorflow
    name: pserver
    ports:
    - containerPort: 7164
      name: jobport-7164
    - containerPort: 7165
      name: jobport-7165
    resources: {}
    terminationMessagePolicy: FallbackToLogsOnError
  hostname: job-pserver-0
  restartPolicy: OnFailure
  subdomain: job
status: {}
---
metadata:
  annotations:
    kubectl.kubernetes.io/default-container: trainer
  finalizers:
  - paddlepaddle.org/outcome
  labels:
    paddle-job: job
    paddlepaddle.org/active: "true"
    paddlepaddle.org/attempt: "0"
    paddlepaddle.org/index: "0"
    paddlepaddle.org/job-name: job
    paddlepaddle.org/job-uid: uid
    paddlepaddle.org/role: trainer
    priority: ""
    team/job-trainer-idx: "0"
  name: job-trainer-0-0
  namespace: team
  ownerReferences:
  - apiVersion: paddlepaddle.org/v1
    blockOwnerDeletion: true
    controller: true
    kind: TrainingJob
    name: job
    uid: uid
spec:
  containers:
  - env:
    - name: PADDLE_JOB_NAME
      value: job
    - name: TRAINERS
      value: "1"
    - name: PSERVERS
      value: "1"
    - name: ENTRY
      value: python worker.py
    - name: TOPOLOGY
      value: python worker.py
    - name: TRAINER_PACKAGE
    - name: PADDLE_INIT_PORT
      value: "7164"
    - name: PADDLE_INIT_TRAINER_COUNT
      value: "1"
    - name: PADDLE_INIT_PORTS_NUM
      value: "1"
    - name: PADDLE_INIT_PORTS_NUM_FOR_SPARSE
      value: "1"
    - name: PADDLE_INIT_NUM_GRADIENT_SERVERS
      value: "1"
    - name: PADDLE_INIT_NUM_PASSES
      value: "1"
    - name: PADDLE_INIT_USE_GPU
      value: "0"
    - name: LD_LIBRARY_PATH
      value: /usr/local/cuda/lib64
    - name: NAMESPACE
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    - name: POD_IP
      valueFrom:
        fieldRef:
          fieldPath: status.podIP
    - name: POD_NAME
      valueFrom:
        fieldRef:
          fieldPath: metadata.name
    image: tensorflow
    name: trainer
    ports:
    - containerPort: 2222
      name: jobport-2222
    - containerPort: 2223
      name: jobport-2223
    resources: {}
    terminationMessagePolicy: FallbackToLogsOnError
  hostname: job-trainer-0
  restartPolicy: Never
  subdomain: job
status: {}
