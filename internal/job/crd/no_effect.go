package crd

import (
	"slices"
	"strings"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	noEffect   = "has no effect"
	useVolumes = noEffect + ". Use volumes and VolumeMounts"
	ownEtcd    = noEffect + ". The master of a fault-tolerant job has its own etcd"
)

// ignoredFields are the fields of a job's spec that are accepted only so that old
// manifests still apply. Each maps to what a user is told of it.
var ignoredFields = map[string]string{
	"annotations.usergroupid": noEffect,
	"annotations.userid":      noEffect,
	"matrix":                  noEffect,
	"mountPath":               useVolumes,
	"mountpath":               useVolumes,
	"nfsmount":                useVolumes,
	"master.etcd-endpoint":    ownEtcd,
	"trainer.etcd-endpoint":   ownEtcd,
	"pserver.max-instance":    noEffect + ": pservers run at their min-instance",
}

// ignoredRoleFields are such fields that every role has.
var ignoredRoleFields = []string{"index_succeed", "replicaSpec", "secrets[].secretType"}

// NoEffect reports whether Ballast ignores a field of a job's spec, and returns a
// warning to follow the field's name. The path starts below spec, as in
// trainer.secrets[].secretType.
func NoEffect(path string) (warning string, ignored bool) {
	role, field, _ := strings.Cut(path, ".")
	if slices.Contains(v1.Roles(), v1.Role(role)) && slices.Contains(ignoredRoleFields, field) {
		return noEffect, true
	}
	warning, ignored = ignoredFields[path]
	return warning, ignored
}
