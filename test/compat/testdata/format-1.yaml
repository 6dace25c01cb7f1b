# What the release 2f67593 stored in a sandbox, whose key this is. Do not edit.
jobs:
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:06:14Z"
    generation: 1
    name: creating
    namespace: test-t4sjp
    resourceVersion: "251"
    uid: 212a5150-d9a3-4c90-a262-9abe11d18f89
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
            - while [ -e /work/creating/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /work/creating
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:14Z"
      message: There is room for the job's minimum.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:14Z"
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
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 1
    name: failed
    namespace: test-t4sjp
    resourceVersion: "389"
    uid: 0c8e7ad8-74bb-4839-9afa-aff259653ad1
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
    completionTime: "2026-12-26T07:06:17Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:17Z"
      message: The job has ended.
      observedGeneration: 1
      reason: ExitCodeRule
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:16Z"
      message: The job has ended.
      observedGeneration: 1
      reason: ExitCodeRule
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:06:17Z"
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
      time: "2026-12-26T07:06:16Z"
    - action: FailJob
      exitCode: 3
      node: hollow-0
      output: the data is missing
      pod: failed-trainer-0-1
      reason: Error
      time: "2026-12-26T07:06:17Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: 0c8e7ad8-74bb-4839-9afa-aff259653ad1-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Failed
        id: 0c8e7ad8-74bb-4839-9afa-aff259653ad1-Failed-1798268777
        message: Pod failed-trainer-0-1 on node hollow-0 exited with code 3, which
          exitCodeRules makes final; its last line was "the data is missing".
        time: "2026-12-26T07:06:17Z"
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
    startTime: "2026-12-26T07:06:15Z"
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    annotations:
      paddlepaddle.org/scheduled-time: "2026-12-26T07:06:17Z"
    creationTimestamp: "2026-12-26T07:06:17Z"
    generation: 1
    labels:
      paddlepaddle.org/schedule: often
      team: vision
    name: often-1798268777
    namespace: test-t4sjp
    ownerReferences:
    - apiVersion: paddlepaddle.org/v1
      controller: true
      kind: ScheduledTrainingJob
      name: often
      uid: 9e4f8839-7d3b-4b98-bd69-78fbd93b2609
    resourceVersion: "417"
    uid: 002bac5f-bfa7-48ef-a770-104ba255441b
  spec:
    image: paddle
    local_job: true
    trainer:
      node_selector:
        sandbox.ballast/kind: hollow
  status:
    completionTime: "2026-12-26T07:06:18Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:18Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:18Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:06:18Z"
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
    startTime: "2026-12-26T07:06:17Z"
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
      paddlepaddle.org/scheduled-time: "2026-12-26T07:06:19Z"
    creationTimestamp: "2026-12-26T07:06:19Z"
    generation: 1
    labels:
      paddlepaddle.org/schedule: often
      team: vision
    name: often-1798268779
    namespace: test-t4sjp
    ownerReferences:
    - apiVersion: paddlepaddle.org/v1
      controller: true
      kind: ScheduledTrainingJob
      name: often
      uid: 9e4f8839-7d3b-4b98-bd69-78fbd93b2609
    resourceVersion: "431"
    uid: 7d28f1e9-5af9-4d28-a4a2-65368b8b9ec5
  spec:
    image: paddle
    local_job: true
    trainer:
      node_selector:
        sandbox.ballast/kind: hollow
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:19Z"
      message: There is room for the job's minimum.
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:19Z"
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
    startTime: "2026-12-26T07:06:19Z"
    trainers:
      granted: 1
      max: 1
      min: 1
      running: 1
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 1
    name: pending
    namespace: test-t4sjp
    resourceVersion: "281"
    uid: 099f2102-d055-4747-8129-03dd7187dba0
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
    - lastTransitionTime: "2026-12-26T07:06:15Z"
      message: No ready, schedulable node can run one of the job's pods; check its
        requests, node selector, affinity and tolerations.
      observedGeneration: 1
      reason: NoMatchingNodes
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:15Z"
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
    creationTimestamp: "2026-12-26T07:06:14Z"
    generation: 43
    name: running
    namespace: test-t4sjp
    resourceVersion: "555"
    uid: 84cffe48-2c01-4545-833a-bd09be608ddf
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
            - while [ -e /work/running/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /work/running
    ttlSecondsAfterFinished: 86441
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:14Z"
      message: There is room for the job's minimum.
      observedGeneration: 43
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:15Z"
      message: The job is training.
      observedGeneration: 43
      reason: Training
      status: "True"
      type: Running
    dashboard:
      pod: running-trainer-0-0
      url: http://running-dashboard.test-t4sjp.svc:6006
    generation:
      members:
      - ip: 127.185.100.103
        pod: running-trainer-0-0
        port: 21467
        uid: 4ff2bbb6-e3fb-407d-8956-e36535737e11
      - ip: 127.185.100.116
        pod: running-trainer-1-0
        port: 28075
        uid: 0c666360-0e96-4ee0-be17-c96618808991
      number: 2
      time: "2026-12-26T07:06:22Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: 84cffe48-2c01-4545-833a-bd09be608ddf-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
    observedGeneration: 43
    phase: Running
    progress:
      done: 112
      pauseSeconds: 0.3159
      remainingSeconds: 102145
      speed: 9.789
      speeds:
      - seconds: 6
        speed: 9.862
        trainers: 1
      - seconds: 5
        speed: 9.789
        trainers: 2
      total: 1000000
      updateTime: "2026-12-26T07:06:27Z"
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
        scaleTimestamp: "2026-12-26T07:06:21Z"
        status: "True"
        trainers: 2
    startTime: "2026-12-26T07:06:15Z"
    trainers:
      granted: 2
      max: 2
      min: 1
      running: 2
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:06:14Z"
    generation: 2
    name: scaling
    namespace: test-t4sjp
    resourceVersion: "444"
    uid: af97bf3c-ff84-48bb-b61f-f5473aab7bd1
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
            - while [ -e /work/scaling/hold ]; do sleep 0.2; done
            image: ring
            name: hold
      workspace: /work/scaling
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:15Z"
      message: There is room for the job's minimum.
      observedGeneration: 2
      reason: Admitted
      status: "True"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:21Z"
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
      time: "2026-12-26T07:06:19Z"
    generation:
      members:
      - ip: 127.185.100.102
        pod: scaling-trainer-0-0
        port: 20925
        uid: 87d428c8-1770-4a1b-8a55-168671d04511
      number: 3
      time: "2026-12-26T07:06:21Z"
    notifications:
      items:
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Started
        id: af97bf3c-ff84-48bb-b61f-f5473aab7bd1-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
    observedGeneration: 2
    phase: Scaling
    progress:
      done: 32
      remainingSeconds: 101685
      speed: 9.834
      speeds:
      - seconds: 3
        speed: 9.834
        trainers: 1
      total: 1000000
      updateTime: "2026-12-26T07:06:19Z"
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
        scaleTimestamp: "2026-12-26T07:06:21Z"
        status: "True"
        trainers: 2
    startTime: "2026-12-26T07:06:15Z"
    trainers:
      granted: 2
      max: 2
      min: 1
      running: 1
- apiVersion: paddlepaddle.org/v1
  kind: TrainingJob
  metadata:
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 1
    name: succeeded
    namespace: test-t4sjp
    resourceVersion: "356"
    uid: 0524eb26-d29f-47e5-b2af-4bb2ca4caf2e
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
    completionTime: "2026-12-26T07:06:16Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:16Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:16Z"
      message: The job has ended.
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:06:16Z"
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
        id: 0524eb26-d29f-47e5-b2af-4bb2ca4caf2e-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Succeeded
        id: 0524eb26-d29f-47e5-b2af-4bb2ca4caf2e-Succeeded-1798268776
        message: The job has succeeded.
        time: "2026-12-26T07:06:16Z"
    observedGeneration: 1
    phase: Succeed
    reason: The job has succeeded.
    released: true
    replica_statuses:
    - resource_states:
        succeeded: 2
      state: succeeded
      training_resource_type: trainer
    startTime: "2026-12-26T07:06:15Z"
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
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 2
    name: suspended
    namespace: test-t4sjp
    resourceVersion: "414"
    uid: 99af41bb-5094-4f8e-a30e-8ba62100a91a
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
    - lastTransitionTime: "2026-12-26T07:06:18Z"
      message: The job is suspended; set spec.suspend to false to resume it.
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:18Z"
      message: The job is suspended; set spec.suspend to false to resume it.
      observedGeneration: 2
      reason: Suspended
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:06:18Z"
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
        id: 99af41bb-5094-4f8e-a30e-8ba62100a91a-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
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
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 1
    name: timeout
    namespace: test-t4sjp
    resourceVersion: "377"
    uid: e0292075-0b01-4b2e-a45a-e63354ef8ffd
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
    completionTime: "2026-12-26T07:06:17Z"
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:17Z"
      message: The job has ended.
      observedGeneration: 1
      reason: DeadlineExceeded
      status: "False"
      type: Admitted
    - lastTransitionTime: "2026-12-26T07:06:17Z"
      message: The job has ended.
      observedGeneration: 1
      reason: DeadlineExceeded
      status: "False"
      type: Running
    - lastTransitionTime: "2026-12-26T07:06:17Z"
      message: The job did not end within its activeDeadlineSeconds of 1.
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
        event: Started
        id: e0292075-0b01-4b2e-a45a-e63354ef8ffd-Started-1798268775
        message: The job is training.
        time: "2026-12-26T07:06:15Z"
      - deliveries:
        - state: Delivered
          target: chat
          tries: 1
        event: Failed
        id: e0292075-0b01-4b2e-a45a-e63354ef8ffd-Failed-1798268777
        message: The job did not end within its activeDeadlineSeconds of 1.
        time: "2026-12-26T07:06:17Z"
    observedGeneration: 1
    phase: Timeout
    reason: The job did not end within its activeDeadlineSeconds of 1.
    released: true
    replica_statuses:
    - resource_states:
        running: 1
      state: running
      training_resource_type: trainer
    startTime: "2026-12-26T07:06:15Z"
    trainers:
      granted: 0
      max: 1
      min: 1
      running: 0
key:
  apiVersion: v1
  data:
    seed: oe/KLzTc6jUF12BJEev/sJdGc47WrgfzJof/bC7fHOw=
  immutable: true
  kind: Secret
  metadata:
    creationTimestamp: "2026-12-26T07:06:11Z"
    name: ballast-key
    namespace: ballast-system
    resourceVersion: "235"
    uid: 5987bbb2-0ef8-424a-8ad7-7103ff57df03
  type: Opaque
published:
  apiVersion: v1
  data:
    all.namespaces: '{"settings":{"maxLoad":0.9,"targets":{"memory":0.8,"nvidia.com/gpu":1},"policy":"fair","weights":{"research":2}},"patience":"30s"}'
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-26T07:06:13Z"
    name: ballast
    namespace: kube-public
    resourceVersion: "239"
    uid: 6b1f0650-15e9-4ae0-9f90-918bd94df286
schedule:
  apiVersion: paddlepaddle.org/v1
  kind: ScheduledTrainingJob
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"paddlepaddle.org/v1","kind":"ScheduledTrainingJob","metadata":{"annotations":{},"name":"often","namespace":"test-t4sjp"},"spec":{"concurrencyPolicy":"Forbid","jobTemplate":{"metadata":{"labels":{"team":"vision"}},"spec":{"image":"paddle","local_job":true,"trainer":{"node_selector":{"sandbox.ballast/kind":"hollow"}}}},"schedule":"@every 2s","timeZone":"Asia/Shanghai"}}
    creationTimestamp: "2026-12-26T07:06:15Z"
    generation: 1
    name: often
    namespace: test-t4sjp
    resourceVersion: "538"
    uid: 9e4f8839-7d3b-4b98-bd69-78fbd93b2609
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
    - often-1798268779
    conditions:
    - lastTransitionTime: "2026-12-26T07:06:15Z"
      message: Runs are made on schedule.
      observedGeneration: 1
      reason: Scheduled
      status: "True"
      type: Ready
    lastScheduleTime: "2026-12-26T07:06:19Z"
    lastSuccessfulTime: "2026-12-26T07:06:18Z"
    nextScheduleTime: "2026-12-26T07:06:29Z"
    observedSchedule: '@every 2s Asia/Shanghai'
    skipped:
    - message: The run often-1798268779 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:06:21Z"
    - message: The run often-1798268779 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:06:23Z"
    - message: The run often-1798268779 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:06:25Z"
    - message: The run often-1798268779 had not ended, and concurrencyPolicy is Forbid.
      reason: StillRunning
      time: "2026-12-26T07:06:27Z"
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
    creationTimestamp: "2026-12-26T07:06:10Z"
    labels:
      app.kubernetes.io/instance: ballast
      app.kubernetes.io/name: ballast
    name: ballast
    namespace: ballast-system
    resourceVersion: "229"
    uid: d98e6adc-8943-4bf8-a98b-f26030207019
