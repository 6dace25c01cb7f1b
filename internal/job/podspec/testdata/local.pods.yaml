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
      value: "0"
    - name: ENTRY
    - name: TOPOLOGY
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
    image: paddle
    name: trainer
    resources: {}
    terminationMessagePolicy: FallbackToLogsOnError
  hostname: job-trainer-0
  restartPolicy: Never
  subdomain: job
status: {}
