# What the release 2f67593 stored in a sandbox, whose key this is. Do not edit.
jobs:
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 1
    name: creating
    namespace: test-fhs8x
    resourceVersion: "256"
    uid: ab5c9bff-b072-4c55-bdf1-4f9bddda99ea
  spec:
    frame_work:
      name: pytorch
      type: collective
    image: ring
    notify:
    - chat
    progress:
      pattern: step (\d+)
      total: 1000000
    trainer:
      entrypoint: python3 -B /scripts/ring.py
      max-instance: 1
      min-instance: 1
      node_selector:
        sandbox.ballast/kind: process
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
      template:
        spec:
          initContainers:
          - command:
            - sh
            - -c
            - while [ -e /jobs/creating/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /jobs/creating
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: There is room for the job's minimum.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: The job's pods are starting.
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Running
    observedGeneration: 1
    phase: Creating
    reason: The job's pods are starting.
    replica_statuses:
    - resource_states:
        starting: 1
      state: starting
      training_resource_type: trainer
    trainers:
      granted: 1
      max: 1
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:58Z"
    generation: 1
    name: failed
    namespace: test-fhs8x
    resourceVersion: "389"
    uid: fe03d4ff-a358-42c2-a9e2-5e6658889644
  spec:
    backoffLimit: 1
    exitCodeRules:
    - action: FailJob
      exitCodes:
      - 3
    image: paddle
    notify:
    - chat
    trainer:
      entrypoint: python train.py
      node_selector:
        sandbox.ballast/kind: hollow
      resources:
        requests:
          cpu: 500m
  status:
    attempts:
      trainer-0: 1
    completionTime: "2026-12-26T07:24:01Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:24:01Z"
      message: The job has ended.
      observedGeneration: 1
      reason: ExitCodeRule
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job has ended.
      observedGeneration: 1
      reason: ExitCodeRule
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:24:01Z"
      message: Pod failed-trainer-0-1 on node hollow-0 exited with code 3, which exitCodeRules
        makes final; its last line was "the data is missing".
      observedGeneration: 1
      reason: ExitCodeRule
      status: "True"
      type: Failed
    failed: 2
    failures:
    - action: Retry
      exitCode: 137
      node: hollow-0
      pod: failed-trainer-0-0
      reason: OOMKilled
      time: "2026-12-26T07:23:59Z"
    - action: FailJob
      exitCode: 3
      node: hollow-0
      output: the data is missing
      pod: failed-trainer-0-1
      reason: Error
      time: "2026-12-26T07:24:01Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: fe03d4ff-a358-42c2-a9e2-5e6658889644-Started-1798269838
        message: The job is training.
        time: "2026-12-26T07:23:58Z"
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Failed
        id: fe03d4ff-a358-42c2-a9e2-5e6658889644-Failed-1798269841
        message: Pod failed-trainer-0-1 on node hollow-0 exited with code 3, which
          exitCodeRules makes final; its last line was "the data is missing".
        time: "2026-12-26T07:24:01Z"
    observedGeneration: 1
    phase: Failed
    reason: Pod failed-trainer-0-1 on node hollow-0 exited with code 3, which exitCodeRules
      makes final; its last line was "the data is missing".
    released: true
    replica_statuses:
    - resource_states:
        failed: 1
      state: failed
      training_resource_type: trainer
    startTime: "2026-12-26T07:23:58Z"
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    annotations:
      paddlepaddle.org/scheduled-time: "2026-12-26T07:23:59Z"
    creationTimestamp: "2026-12-26T07:23:59Z"
    generation: 1
    labels:
      paddlepaddle.org/schedule: often
      team: vision
    name: often-1798269839
    namespace: test-fhs8x
    ownerReferences:
    - apiVersion: paddlepaddle.org/v1
      controller: true
      kind: ScheduledTrainingJob
      name: often
      uid: 36eb0458-12d7-440c-a1f7-8ef2249dfc8f
    resourceVersion: "420"
    uid: e13e8901-5d80-46bd-924b-0afa7c201a77
  spec:
    image: paddle
    local_job: true
    trainer:
      node_selector:
        sandbox.ballast/kind: hollow
  status:
    completionTime: "2026-12-26T07:24:03Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:24:03Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:24:03Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:24:03Z"
      message: The job has succeeded.
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    observedGeneration: 1
    phase: Succeed
    reason: The job has succeeded.
    released: true
    replica_statuses:
    - resource_states:
        succeeded: 1
      state: succeeded
      training_resource_type: trainer
    startTime: "2026-12-26T07:24:00Z"
    succeeded:
    - trainer-0
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    annotations:
      paddlepaddle.org/scheduled-time: "2026-12-26T07:24:05Z"
    creationTimestamp: "2026-12-26T07:24:05Z"
    generation: 1
    labels:
      paddlepaddle.org/schedule: often
      team: vision
    name: often-1798269845
    namespace: test-fhs8x
    ownerReferences:
    - apiVersion: paddlepaddle.org/v1
      controller: true
      kind: ScheduledTrainingJob
      name: often
      uid: 36eb0458-12d7-440c-a1f7-8ef2249dfc8f
    resourceVersion: "433"
    uid: 497b7457-3b6b-4bee-a819-dffd6098177c
  spec:
    image: paddle
    local_job: true
    trainer:
      node_selector:
        sandbox.ballast/kind: hollow
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:24:05Z"
      message: There is room for the job's minimum.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:24:05Z"
      message: The job is training.
      observedGeneration: 1
      reason: Training
      status: "True"
      type: Running
    observedGeneration: 1
    phase: Running
    reason: A local job has one trainer.
    replica_statuses:
    - resource_states:
        running: 1
      state: running
      training_resource_type: trainer
    startTime: "2026-12-26T07:24:05Z"
    trainers:
      granted: 1
      max: 1
      min: 1
      running: 1
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 1
    name: pending
    namespace: test-fhs8x
    resourceVersion: "258"
    uid: 84de9f70-3304-4492-ab68-cab84780b212
  spec:
    image: paddle
    notify:
    - chat
    trainer:
      entrypoint: python train.py
      node_selector:
        sandbox.ballast/kind: hollow
      resources:
        requests:
          cpu: "100"
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: No ready, schedulable node can run one of the job's pods; check its
        requests, node selector, affinity and tolerations.
      observedGeneration: 1
      reason: NoMatchingNodes
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: No ready, schedulable node can run one of the job's pods; check its
        requests, node selector, affinity and tolerations.
      observedGeneration: 1
      reason: Pending
      status: "False"
      type: Running
    observedGeneration: 1
    phase: Pending
    reason: No ready, schedulable node can run one of the job's pods; check its requests,
      node selector, affinity and tolerations.
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 33
    name: running
    namespace: test-fhs8x
    resourceVersion: "540"
    uid: 1be37b88-4e60-4629-9323-7dc85466267f
  spec:
    backoffLimit: 0
    dashboard:
      port: 6006
    frame_work:
      name: pytorch
      type: collective
    image: ring
    notify:
    - chat
    progress:
      pattern: step (\d+)
      total: 1000000
    trainer:
      entrypoint: python3 -B /scripts/ring.py
      max-instance: 2
      min-instance: 1
      node_selector:
        sandbox.ballast/kind: process
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
      template:
        spec:
          initContainers:
          - command:
            - sh
            - -c
            - while [ -e /jobs/running/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /jobs/running
    ttlSecondsAfterFinished: 86431
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: There is room for the job's minimum.
      observedGeneration: 33
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:24:00Z"
      message: The job is training.
      observedGeneration: 33
      reason: Training
      status: "True"
      type: Running
    dashboard:
      pod: running-trainer-0-0
      url: http://running-dashboard.test-fhs8x.svc:6006
    generation:
      members:
      - ip: 127.109.100.107
        pod: running-trainer-0-0
        port: 27252
        uid: 4427595f-a65b-48ed-bc0f-2bb15ea8794c
      - ip: 127.109.100.116
        pod: running-trainer-1-0
        port: 23831
        uid: 4d7c0839-cee3-4be2-b3d9-a92cc08ab7da
      number: 2
      time: "2026-12-26T07:24:08Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: 1be37b88-4e60-4629-9323-7dc85466267f-Started-1798269840
        message: The job is training.
        time: "2026-12-26T07:24:00Z"
    observedGeneration: 33
    phase: Running
    progress:
      done: 129
      pauseSeconds: 0.3696
      remainingSeconds: 103091
      speed: 9.699
      speeds:
      - seconds: 8
        speed: 9.833
        trainers: 1
      - seconds: 5
        speed: 9.699
        trainers: 2
      total: 1000000
      updateTime: "2026-12-26T07:24:14Z"
    reason: The job has its maximum of trainers; raise trainer.max-instance to let
      it grow.
    replica_statuses:
    - resource_states:
        running: 2
      state: running
      training_resource_type: trainer
    scale_records:
      ScaleRecords:
      - additional: 1
        message: There is room for more trainers.
        reason: RoomAvailable
        scaleTimestamp: "2026-12-26T07:24:07Z"
        status: "True"
        trainers: 2
    startTime: "2026-12-26T07:24:00Z"
    trainers:
      granted: 2
      max: 2
      min: 1
      running: 2
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 2
    name: scaling
    namespace: test-fhs8x
    resourceVersion: "445"
    uid: f544b0b3-7b61-4148-8195-fdff31779bd2
  spec:
    frame_work:
      name: pytorch
      type: collective
    image: ring
    notify:
    - chat
    progress:
      pattern: step (\d+)
      total: 1000000
    trainer:
      entrypoint: python3 -B /scripts/ring.py
      max-instance: 2
      min-instance: 1
      node_selector:
        sandbox.ballast/kind: process
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
      template:
        spec:
          initContainers:
          - command:
            - sh
            - -c
            - while [ -e /jobs/scaling/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /jobs/scaling
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: There is room for the job's minimum.
      observedGeneration: 2
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:24:07Z"
      message: The job is training.
      observedGeneration: 2
      reason: Training
      status: "True"
      type: Running
    failed: 1
    failures:
    - action: Retry
      exitCode: 42
      node: process-0
      output: told to crash
      pod: scaling-trainer-0-0
      reason: Error
      time: "2026-12-26T07:24:05Z"
    generation:
      members:
      - ip: 127.109.100.103
        pod: scaling-trainer-0-0
        port: 21883
        uid: b4c388d7-3be0-4946-a496-587fccc5bdd3
      number: 3
      time: "2026-12-26T07:24:07Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: f544b0b3-7b61-4148-8195-fdff31779bd2-Started-1798269840
        message: The job is training.
        time: "2026-12-26T07:24:00Z"
    observedGeneration: 2
    phase: Scaling
    progress:
      done: 45
      remainingSeconds: 101313
      speed: 9.87
      speeds:
      - seconds: 4
        speed: 9.87
        trainers: 1
      total: 1000000
      updateTime: "2026-12-26T07:24:05Z"
    reason: The job is being resized to 2 trainers.
    replica_statuses:
    - resource_states:
        running: 1
        starting: 1
      state: running
      training_resource_type: trainer
    scale_records:
      ScaleRecords:
      - additional: 1
        message: There is room for more trainers.
        reason: RoomAvailable
        scaleTimestamp: "2026-12-26T07:24:07Z"
        status: "True"
        trainers: 2
    startTime: "2026-12-26T07:24:00Z"
    trainers:
      granted: 2
      max: 2
      min: 1
      running: 1
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:58Z"
    generation: 1
    name: succeeded
    namespace: test-fhs8x
    resourceVersion: "359"
    uid: 1aa43388-ac20-4a6f-b4ab-806c3ee24d66
  spec:
    image: paddle
    notify:
    - chat
    trainer:
      entrypoint: python train.py
      min-instance: 2
      node_selector:
        sandbox.ballast/kind: hollow
      resources:
        requests:
          cpu: 500m
  status:
    completionTime: "2026-12-26T07:23:59Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job has succeeded.
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: 1aa43388-ac20-4a6f-b4ab-806c3ee24d66-Started-1798269839
        message: The job is training.
        time: "2026-12-26T07:23:59Z"
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Succeeded
        id: 1aa43388-ac20-4a6f-b4ab-806c3ee24d66-Succeeded-1798269839
        message: The job has succeeded.
        time: "2026-12-26T07:23:59Z"
    observedGeneration: 1
    phase: Succeed
    reason: The job has succeeded.
    released: true
    replica_statuses:
    - resource_states:
        succeeded: 2
      state: succeeded
      training_resource_type: trainer
    startTime: "2026-12-26T07:23:59Z"
    succeeded:
    - trainer-0
    - trainer-1
    trainers:
      granted: 0
      max: 2
      min: 2
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:58Z"
    generation: 2
    name: suspended
    namespace: test-fhs8x
    resourceVersion: "418"
    uid: c7ce6342-78d4-4594-9763-1b352cc114a7
  spec:
    fault_tolerant: true
    image: paddle
    master:
      node_selector:
        sandbox.ballast/kind: hollow
    notify:
    - chat
    pserver:
      node_selector:
        sandbox.ballast/kind: hollow
    suspend: true
    trainer:
      entrypoint: python train.py
      max-instance: 2
      node_selector:
        sandbox.ballast/kind: hollow
      resources:
        requests:
          cpu: 500m
  status:
    attempts:
      master-0: 1
      pserver-0: 1
      trainer-0: 1
      trainer-1: 1
    conditions:
    - lastTransitionTime: "2026-12-26T07:24:02Z"
      message: The job is suspended; set spec.suspend to false to resume it.
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:24:02Z"
      message: The job is suspended; set spec.suspend to false to resume it.
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:24:02Z"
      message: The job is suspended; set spec.suspend to false to resume it.
      observedGeneration: 2
      reason: Suspended
      status: "True"
      type: Suspended
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: c7ce6342-78d4-4594-9763-1b352cc114a7-Started-1798269839
        message: The job is training.
        time: "2026-12-26T07:23:59Z"
    observedGeneration: 2
    phase: Suspended
    reason: The job is suspended; set spec.suspend to false to resume it.
    trainers:
      granted: 0
      max: 2
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 1
    name: timeout
    namespace: test-fhs8x
    resourceVersion: "345"
    uid: 3da4c5af-cccf-4480-90c6-645ced664cfb
  spec:
    activeDeadlineSeconds: 1
    image: paddle
    notify:
    - chat
    trainer:
      entrypoint: python train.py
      node_selector:
        sandbox.ballast/kind: hollow
      resources:
        requests:
          cpu: 500m
  status:
    completionTime: "2026-12-26T07:23:59Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job has ended.
      observedGeneration: 1
      reason: DeadlineExceeded
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: The job has ended.
      observedGeneration: 1
      reason: DeadlineExceeded
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:23:59Z"
      message: The job did not end within its activeDeadlineSeconds of 1. The job's
        pods are starting.
      observedGeneration: 1
      reason: DeadlineExceeded
      status: "True"
      type: Failed
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Failed
        id: 3da4c5af-cccf-4480-90c6-645ced664cfb-Failed-1798269839
        message: The job did not end within its activeDeadlineSeconds of 1. The job's
          pods are starting.
        time: "2026-12-26T07:23:59Z"
    observedGeneration: 1
    phase: Timeout
    reason: The job did not end within its activeDeadlineSeconds of 1. The job's pods
      are starting.
    released: true
    replica_statuses:
    - resource_states:
        starting: 1
      state: starting
      training_resource_type: trainer
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
key:
  apiVersion: v1
  data:
    seed: Ev/VZ/ZWiCBzQkCt8gkNXRL7x5cgyt8k/KJUHH6blSI=
  immutable: true
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T07:23:54Z"
    name: ballast-key
    namespace: ballast-system
    resourceVersion: "235"
    uid: c9533c89-ae27-4507-a135-d37eeb843a2f
  type: Opaque
published:
  apiVersion: v1
  data:
    all.namespaces: '{"settings":{"maxLoad":0.9,"targets":{"memory":0.8,"nvidia.com/gpu":1},"policy":"fair","weights":{"research":2}},"patience":"30s"}'
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T07:23:57Z"
    name: ballast
    namespace: kube-public
    resourceVersion: "246"
    uid: 85fe6a7b-6c13-4923-9417-51f60a3bb780
schedule:
  apiVersion: paddlepaddle.org/v1
  kind: ScheduledTrainingJob
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"paddlepaddle.org/v1","kind":"ScheduledTrainingJob","metadata":{"annotations":{},"name":"often","namespace":"test-fhs8x"},"spec":{"concurrencyPolicy":"Forbid","jobTemplate":{"metadata":{"labels":{"team":"vision"}},"spec":{"image":"paddle","local_job":true,"trainer":{"node_selector":{"sandbox.ballast/kind":"hollow"}}}},"schedule":"@every 2s","timeZone":"Asia/Shanghai"}}
    creationTimestamp: "2026-12-26T07:23:57Z"
    generation: 1
    name: often
    namespace: test-fhs8x
    resourceVersion: "541"
    uid: 36eb0458-12d7-440c-a1f7-8ef2249dfc8f
  spec:
    concurrencyPolicy: Forbid
    jobTemplate:
      metadata:
        labels:
          team: vision
      spec:
        image: paddle
        local_job: true
        trainer:
          node_selector:
            sandbox.ballast/kind: hollow
    schedule: '@every 2s'
    timeZone: Asia/Shanghai
  status:
    active:
    - often-1798269845
    conditions:
    - lastTransitionTime: "2026-12-26T07:23:58Z"
      message: Runs are made on schedule.
      observedGeneration: 1
      reason: Scheduled
      status: "True"
      type: Ready
    lastScheduleTime: "2026-12-26T07:24:05Z"
    lastSuccessfulTime: "2026-12-26T07:24:03Z"
    nextScheduleTime: "2026-12-26T07:24:17Z"
    observedSchedule: '@every 2s Asia/Shanghai'
    skipped:
    - message: The run often-1798269839 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:01Z"
    - message: The run often-1798269839 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:03Z"
    - message: The run often-1798269845 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:07Z"
    - message: The run often-1798269845 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:09Z"
    - message: The run often-1798269845 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:11Z"
    - message: The run often-1798269845 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:13Z"
    - message: The run often-1798269845 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:24:15Z"
settings:
  apiVersion: v1
  data:
    maxLoad: "0.9"
    policy: fair
    targets: |
      memory: 0.8
      nvidia.com/gpu: 1
    weights: |
      research: 2
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T07:23:51Z"
    labels:
      app.kubernetes.io/instance: ballast
      app.kubernetes.io/name: ballast
    name: ballast
    namespace: ballast-system
    resourceVersion: "229"
    uid: 3c73b6fd-e897-4e3b-96b7-e31a7a5a5d6e
