package podspec

// DefaultEtcdImage is the image of the etcd beside an old-style master, unless the admin names another.
const DefaultEtcdImage = "registry.k8s.io/etcd:3.5.21-0"
