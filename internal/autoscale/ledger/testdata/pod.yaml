# A running pod of a Deployment with a proxy beside it. It has no managed fields,
# which would make an informer's cache larger still.
metadata:
  generateName: checkout-7c9d8b6f54-
  uid: 0b5e3c52-6f0e-4d0b-9a57-3f1c2d4e5a6b
  resourceVersion: "123456789"
  creationTimestamp: "2026-01-05T10:00:00Z"
  labels: {app.kubernetes.io/name: checkout, app.kubernetes.io/instance: shop, app.kubernetes.io/version: 4.2.1, pod-template-hash: 7c9d8b6f54}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", checksum/config: 9f2c1e7a5b3d4c6e8f0a1b2c3d4e5f60718293a4b5c6d7e8f9a0b1c2d3e4f5a6}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7c9d8b6f54, uid: 7d1f0a3e-2b4c-4e6d-8f90-a1b2c3d4e5f6, controller: true, blockOwnerDeletion: true}
spec:
  containers:
    - name: checkout
      image: shop/checkout:4.2.1
      args: [--config=/etc/checkout/config.yaml, --log-format=json]
      ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9090, protocol: TCP}]
      env:
        - {name: DATABASE_HOST, value: orders.shop.svc}
        - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: orders, key: password}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
      resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 1Gi}}
      readinessProbe: {httpGet: {path: /ready, port: http, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1}
      volumeMounts:
        - {name: config, mountPath: /etc/checkout}
        - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      imagePullPolicy: IfNotPresent
    - name: proxy
      image: shop/proxy:1.9.0
      resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
      volumeMounts:
        - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      imagePullPolicy: IfNotPresent
  volumes:
    - {name: config, configMap: {name: checkout, defaultMode: 420}}
    - name: kube-api-access-x7k2p
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3607}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  restartPolicy: Always
  dnsPolicy: ClusterFirst
  serviceAccountName: checkout
  schedulerName: default-scheduler
  priority: 0
status:
  phase: Running
  qosClass: Burstable
  hostIP: 127.0.0.2
  podIP: 127.1.0.2
  startTime: "2026-01-05T10:00:00Z"
  conditions:
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-01-05T10:00:02Z"}
    - {type: Initialized, status: "True", lastTransitionTime: "2026-01-05T10:00:00Z"}
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T10:00:12Z"}
    - {type: ContainersReady, status: "True", lastTransitionTime: "2026-01-05T10:00:12Z"}
    - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T10:00:00Z"}
  containerStatuses:
    - name: checkout
      ready: true
      image: shop/checkout:4.2.1
      imageID: shop/checkout@sha256:1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6e7f809
      containerID: containerd://8f7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c4b3a2918
      state: {running: {startedAt: "2026-01-05T10:00:02Z"}}
    - name: proxy
      ready: true
      image: shop/proxy:1.9.0
      imageID: shop/proxy@sha256:2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6e7f8091a
      containerID: containerd://7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c4b3a29180f7e6d5c4b3a29180f
      state: {running: {startedAt: "2026-01-05T10:00:02Z"}}
